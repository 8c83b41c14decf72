import { BTreeEx as Tree } from "sorted-btree/extended/index.js";

type Entry<V> = [id: string, value: V];

/** What may be asked of a `SortedMap` that is another's. A `Map` has it too. */
export interface ReadonlySortedMap<V> extends Iterable<Entry<V>> {
  readonly size: number;
  get(id: string): V | undefined;
  has(id: string): boolean;
}

/**
 * A map by id whose entries come in the order of their values, and of their ids where those are equal. A copy shares
 * all that neither changes, so the scheduler makes a new state at the cost of what has changed.
 */
export class SortedMap<V> implements ReadonlySortedMap<V> {
  readonly #byId: Tree<string, V>;
  readonly #inOrder: Tree<Entry<V>, Entry<V>>;

  private constructor(byId: Tree<string, V>, inOrder: Tree<Entry<V>, Entry<V>>) {
    this.#byId = byId;
    this.#inOrder = inOrder;
  }

  static orderedBy<V>(compare: (a: V, b: V) => number, entries: Iterable<Entry<V>> = []): SortedMap<V> {
    const inOrder = new Tree<Entry<V>, Entry<V>>(undefined, (a, b) => compare(a[1], b[1]) || ascending(a[0], b[0]));
    const map = new SortedMap(new Tree<string, V>(undefined, ascending), inOrder);
    for (const [id, value] of entries) map.set(id, value);
    return map;
  }

  get size(): number {
    return this.#byId.size;
  }

  get(id: string): V | undefined {
    return this.#byId.get(id);
  }

  has(id: string): boolean {
    return this.#byId.has(id);
  }

  first(): Entry<V> | undefined {
    return this.#inOrder.minKey();
  }

  last(): Entry<V> | undefined {
    return this.#inOrder.maxKey();
  }

  /** The entries as they are now, so the map may be changed on the way. */
  [Symbol.iterator](): Iterator<Entry<V>> {
    return this.#inOrder.clone().values();
  }

  *values(): Iterable<V> {
    for (const [, value] of this) yield value;
  }

  set(id: string, value: V): void {
    const before = this.#byId.get(id);
    if (before === value) return;
    if (before !== undefined) this.#inOrder.delete([id, before]);
    const entry: Entry<V> = [id, value];
    this.#byId.set(id, value);
    this.#inOrder.set(entry, entry);
  }

  delete(id: string): void {
    const value = this.#byId.get(id);
    if (value === undefined) return;
    this.#byId.delete(id);
    this.#inOrder.delete([id, value]);
  }

  copy(): SortedMap<V> {
    return new SortedMap(this.#byId.clone(), this.#inOrder.clone());
  }
}

export function ascending<T extends string | number>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}
