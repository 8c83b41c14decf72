// The parts of `Requests` in which the forges' answers are read in the same way.
import * as z from "zod";
import { type ApiClient, bodyOf, type Query } from "../http/client.ts";
import { ApiError } from "../http/errors.ts";
import type { Reply } from "../http/transport.ts";
import { iso } from "../model/time.ts";
import type { RepositoryApi } from "./repository.ts";
import type { ChangedRequest } from "./requests.ts";

/** A list of requests that `query` sorts by their last change, the newest first. `at` is in epoch milliseconds. */
interface ChangeList {
  readonly path: string;
  readonly query: Query;
  readonly record: z.ZodType<{ number: number; at: number }>;
}

/** Reads the list until it has gone past `since`. */
export async function changedSince(
  repository: RepositoryApi,
  { path, query, record }: ChangeList,
  since: number | null,
): Promise<ChangedRequest[]> {
  const changed = await repository.all(path, record, {
    query: { ...query, state: "all" },
    until: ({ at }) => since === null || at < since,
  });
  // A change between two pages pushes a request that was already listed onto the next.
  const listed = new Set<number>();
  return changed
    .filter(({ number }) => !listed.has(number) && listed.add(number))
    .map(({ number, at }) => ({ number, updated: iso(at) }));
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
