import * as z from "zod";
import { ApiError } from "./errors.ts";
import { optionalText } from "./fields.ts";

export interface Page<T> {
  readonly records: readonly T[];
  /** The cursor of the next page, or null on the last. */
  readonly next: string | null;
}

/** 100,000 issues at the smallest page that any service gives. Past it, the pages are taken to be endless. */
const MAX_PAGES = 2000;

/** Every record of every page, in order, or a failure. */
export async function allPages<T>(
  service: string,
  fetchPage: (cursor: string | null) => Promise<Page<T>>,
): Promise<T[]> {
  const all: T[] = [];
  const cursors = new Set<string>();
  for (let cursor: string | null = null; ; ) {
    const { records, next }: Page<T> = await fetchPage(cursor);
    all.push(...records);
    if (next === null) return all;
    if (cursors.has(next) || cursors.size >= MAX_PAGES) {
      throw new ApiError("tracker_pagination", `${service}'s pages do not come to an end`);
    }
    cursors.add(next);
    cursor = next;
  }
}

export function nextCursor(service: string, more: boolean, cursor: string | null | undefined): string | null {
  if (!more) return null;
  if (cursor) return cursor;
  throw new ApiError("tracker_pagination", `${service} has more pages but did not say where the next one starts`);
}

interface GraphqlList<T> {
  readonly nodes: readonly T[];
  readonly pageInfo: { readonly hasNextPage: boolean; readonly endCursor: string | null };
}

export function graphqlList<T>(node: z.ZodType<T>): z.ZodType<GraphqlList<T>> {
  return z.object({ nodes: z.array(node), pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: optionalText }) });
}

/** `allPages` for a GraphQL list, whose next page is asked for with `after`. */
export function allNodes<T>(
  service: string,
  fetchList: (after: string | null) => Promise<GraphqlList<T>>,
): Promise<T[]> {
  return allPages(service, async (after) => {
    const { nodes, pageInfo } = await fetchList(after);
    return { records: nodes, next: nextCursor(service, pageInfo.hasNextPage, pageInfo.endCursor) };
  });
}

/** The distinct ids, in groups of at most `size`. */
export function batches(ids: readonly string[], size: number): string[][] {
  const distinct = [...new Set(ids)];
  return Array.from({ length: Math.ceil(distinct.length / size) }, (_, n) => distinct.slice(n * size, (n + 1) * size));
}
