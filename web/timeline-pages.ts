// Joins the pages of a timeline. An attempt or a step that spans pages is on each, with the same `seq`.
import type { Attempt, TimelineEntry, TimelineView } from "../src/server/api/timeline.ts";

/** `page` is the more recent answer. It must touch or overlap `held`. */
export function joinPages(held: TimelineView, page: TimelineView): TimelineView {
  const earlier = held.earlier === null || page.earlier === null ? null : Math.min(held.earlier, page.earlier);
  // What came before the first attempt has no event of its own, and so no one `seq`.
  const attempts = joined(held.attempts, page.attempts, ({ number, seq }) => (number === null ? 0 : seq));
  return { attempts, truncated: earlier !== null, earlier };
}

/** Reads from the latest page back, until it meets `held` and has seen again all that was running in it. */
export async function catchUp(
  held: TimelineView | undefined,
  readPage: (before?: number) => Promise<TimelineView>,
): Promise<TimelineView> {
  let fresh = await readPage();
  if (held === undefined) return fresh;
  const known = entriesOf(held.attempts);
  const wanted = known.filter(({ status }) => status === "running").map(({ seq }) => seq);
  const newest = known.reduce((most, { seq }) => Math.max(most, seq), 0);
  while (fresh.earlier !== null) {
    const seen = new Set(entriesOf(fresh.attempts).map(({ seq }) => seq));
    const edge = fresh.earlier;
    if (edge <= newest && wanted.every((seq) => seq >= edge || seen.has(seq))) break;
    fresh = joinPages(fresh, await readPage(edge));
  }
  return joinPages(held, fresh);
}

function entriesOf(parents: readonly (Attempt | TimelineEntry)[]): TimelineEntry[] {
  return parents.flatMap(({ entries }) => [...entries, ...entriesOf(entries)]);
}

function joined<T extends Attempt | TimelineEntry>(
  held: readonly T[],
  fresh: readonly T[],
  placeOf: (item: T) => number,
): T[] {
  const items = new Map(held.map((item) => [placeOf(item), item]));
  for (const item of fresh) {
    const entries = joined(items.get(placeOf(item))?.entries ?? [], item.entries, ({ seq }) => seq);
    items.set(placeOf(item), { ...item, entries });
  }
  return [...items.values()].sort((a, b) => placeOf(a) - placeOf(b));
}
