// The YAML library searches a whole map for each key, and a whole document for each alias. One pass here does for all.
import * as YAML from "yaml";

/** Tells each alias its anchor, and adds the first repeated key to the document's errors. */
export function indexDocument(document: YAML.Document): void {
  const anchors = new Map<string, YAML.Scalar | YAML.YAMLMap | YAML.YAMLSeq>();
  let repeatedAt = Number.POSITIVE_INFINITY;
  YAML.visit(document, {
    Alias: (_key, alias) => bind(alias, anchors.get(alias.source)),
    Value(_key, node) {
      if (node.anchor) anchors.set(node.anchor, node);
      if (YAML.isMap(node)) repeatedAt = Math.min(repeatedAt, firstRepeatedKey(node) ?? repeatedAt);
    },
  });
  if (repeatedAt < (document.errors[0]?.pos[0] ?? Number.POSITIVE_INFINITY)) {
    document.errors.unshift(
      new YAML.YAMLParseError([repeatedAt, repeatedAt + 1], "DUPLICATE_KEY", "Map keys must be unique"),
    );
  }
}

function bind(alias: YAML.Alias, anchor: YAML.Scalar | YAML.YAMLMap | YAML.YAMLSeq | undefined): void {
  const resolve = alias.resolve.bind(alias);
  const aliasResolveCache = anchor ? [anchor] : [];
  // While it converts, the library also counts each anchor's copies, to bound them.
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
