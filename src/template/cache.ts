import { setNewest } from "../model/grouping.ts";

const MOST_KEPT = 1024;

/** Keeps what `derive` gave for the most recent sources: a workflow has few templates, and renders each many times. */
export function cachedBySource<T>(derive: (source: string) => T): (source: string) => T {
  const kept = new Map<string, { readonly value: T }>();
  return (source) => {
    const entry = kept.get(source) ?? { value: derive(source) };
    setNewest(kept, source, entry, MOST_KEPT);
    return entry.value;
  };
}
