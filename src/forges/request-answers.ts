// The parts of `Requests` in which GitHub's and GitLab's answers are read in the same way.
import * as z from "zod";
import { type ApiClient, bodyOf, type Query } from "../http/client.ts";
import { ApiError } from "../http/errors.ts";
import type { Reply } from "../http/transport.ts";
import { iso } from "../model/time.ts";
import type { RepositoryApi } from "./repository.ts";
import type { ChangedRequest } from "./requests.ts";

/** Most polls need only the first few requests, and each is some 20 KB on GitHub. */
const CHANGES_PAGE_SIZE = 50;

/** An ISO time in any zone, as epoch milliseconds. */
export const timeSchema = z.iso.datetime({ offset: true }).transform(Date.parse);

/** Reads a list that `query` sorts by the last change, the newest first, until it has gone past `since`. */
export async function changedSince(
  repository: RepositoryApi,
  list: { path: string; query: Query; record: z.ZodType<{ number: number; at: number }> },
  since: number | null,
): Promise<ChangedRequest[]> {
  const read = (page: readonly unknown[]): { number: number; at: number }[] =>
    repository.api.parse(page, z.array(list.record));
  const query = { ...list.query, state: "all", per_page: CHANGES_PAGE_SIZE };
  const isPast = (page: readonly unknown[]): boolean => since === null || read(page).some(({ at }) => at < since);
  const changed = await repository.list(list.path, query, read, isPast);
  return changed.map(({ number, at }) => ({ number, updated: iso(at) }));
}

/** What the forge says of a refusal, fit for one line of a message. */
export function refusalIn(api: ApiClient, reply: Reply): string {
  const said = z.object({ message: z.string() }).safeParse(bodyOf(reply)).data?.message ?? reply.text;
  return api.quote(said) || `${api.name} answered ${reply.status}`;
}

/** The rights whose read the forge forbids. Any other failure rejects. */
export async function forbidden(repository: RepositoryApi, pathsByRight: Record<string, string>): Promise<string[]> {
  const missing: string[] = [];
  for (const [right, path] of Object.entries(pathsByRight)) {
    await repository.lookUp(path, z.unknown(), { per_page: 1 }).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.code === "tracker_auth")) throw error;
      missing.push(right);
    });
  }
  return missing;
}
