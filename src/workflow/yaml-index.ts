// The YAML library searches a whole map for each key, and a whole document for each alias. One pass here does for all.
import * as YAML from "yaml";
import { formatBytes, LIMITS } from "../model/limits.ts";

type Anchorable = YAML.Scalar | YAML.YAMLMap | YAML.YAMLSeq;

/**
 * Tells each alias its anchor. A repeated key, or aliases that copy without bound, become an error of the document.
 * `onScalar` is shown each scalar, with the maps, lists and pairs that hold it, the outermost first.
 */
export function indexDocument(
  document: YAML.Document,
  onScalar: (scalar: YAML.Scalar, ancestors: readonly unknown[]) => void,
): void {
  const anchors = new Map<string, Anchorable>();
  /** How long each anchored node would be with its aliases written out. */
  const sizes = new Map<unknown, number>();
  const ancestors: unknown[] = [];
  let copied = 0;

  function refuse(offset: number, code: YAML.ErrorCode, message: string): void {
    const isFirst = offset < (document.errors[0]?.pos[0] ?? Number.POSITIVE_INFINITY);
    if (isFirst) document.errors.unshift(new YAML.YAMLParseError([offset, offset + 1], code, message));
  }

  // `YAML.visit` copies the list of ancestors for every node.
  function visit(node: unknown): void {
    if (YAML.isPair(node)) return visitChildren(node, [node.key, node.value]);
    if (YAML.isAlias(node)) return visitAlias(node);
    if (!YAML.isScalar(node) && !YAML.isCollection(node)) return;
    if (node.anchor) {
      anchors.set(node.anchor, node);
      sizes.set(node, node.range ? node.range[1] - node.range[0] : 0);
    }
    if (YAML.isScalar(node)) return onScalar(node, ancestors);
    const repeatedAt = YAML.isMap(node) ? firstRepeatedKey(node) : undefined;
    if (repeatedAt !== undefined) refuse(repeatedAt, "DUPLICATE_KEY", "Map keys must be unique");
    visitChildren(node, node.items);
  }

  function visitChildren(parent: unknown, children: readonly unknown[]): void {
    ancestors.push(parent);
    children.forEach(visit);
    ancestors.pop();
  }

  function visitAlias(alias: YAML.Alias): void {
    const anchor = anchors.get(alias.source);
    bind(alias, anchor);
    const [offset = 0] = alias.range ?? [];
    if (anchor && ancestors.includes(anchor))
      refuse(offset, "BAD_ALIAS", "this alias stands for a value that contains it");
    const size = sizes.get(anchor) ?? 0;
    for (const holder of ancestors) if (sizes.has(holder)) sizes.set(holder, size + (sizes.get(holder) ?? 0));
    copied += size;
    if (copied <= LIMITS.yamlCopiedBytes) return;
    refuse(offset, "BAD_ALIAS", `the aliases copy more than the limit of ${formatBytes(LIMITS.yamlCopiedBytes)}`);
  }

  visit(document.contents);
}

function bind(alias: YAML.Alias, anchor: Anchorable | undefined): void {
  const resolve = alias.resolve.bind(alias);
  const aliasResolveCache = anchor ? [anchor] : [];
  // While it converts a document, the library also converts the anchor here.
  alias.resolve = (document, context) => (context ? resolve(document, { ...context, aliasResolveCache }) : anchor);
}

function firstRepeatedKey({ items }: YAML.YAMLMap): number | undefined {
  const seen = new Set<unknown>();
  for (const { key } of items) {
    if (!YAML.isScalar(key)) continue;
    if (seen.has(key.value)) return key.range?.[0];
    seen.add(key.value);
  }
  return undefined;
}
