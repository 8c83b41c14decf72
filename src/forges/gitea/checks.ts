import * as z from "zod";
import { optionalText } from "../../http/fields.ts";
import { allPages, type Page } from "../../http/paging.ts";
import type { Check } from "../../model/landing.ts";
import type { RepositoryApi } from "../repository.ts";

/** Asks for the largest page that a server with the default settings gives. */
export const FULL_PAGE = { limit: 50 };

/** The end of the address of an Actions job's page. */
export const JOB_PAGE = /\/actions\/runs\/(\d+)\/jobs\/(\d+)$/;

// A status has no states for these. Gitea tells them by its description, which it does not translate.
const CANCELED = /^(Has been cancell?ed|Cancell?ed)\b/;
const BLOCKED = /^Blocked by required conditions/;

const statusSchema = z.object({
  context: z.string(),
  status: optionalText,
  description: optionalText,
  target_url: optionalText,
});
const combinedSchema = z.object({ statuses: z.array(statusSchema).nullable() });

type Status = z.infer<typeof statusSchema>;

/** `site` is the address of Gitea's pages, to which an Actions job's link is relative. */
export async function checksOn(repository: RepositoryApi, site: string, commit: string): Promise<Check[]> {
  const statuses = await latestStatuses(repository, commit);
  return statuses.map((status) => {
    const link = status.target_url;
    const job = JOB_PAGE.exec(link ?? "");
    return {
      name: status.context,
      state: stateOf(status, statuses),
      description: status.description || null,
      url: link && URL.canParse(link, site) ? new URL(link, site).href : null,
      // Only a relative link is Gitea's own. Another service's could have the same form.
      logId: job && link?.startsWith("/") ? `${commit}${job[0]}` : null,
    };
  });
}

function latestStatuses({ api, path }: RepositoryApi, commit: string): Promise<Status[]> {
  let seen = 0;
  const fetchPage = async (cursor: string | null): Promise<Page<Status>> => {
    const page = Number(cursor ?? 1);
    const request = { path: `${path}/commits/${encodeURIComponent(commit)}/status`, query: { ...FULL_PAGE, page } };
    const reply = await api.send(request);
    const records = api.read(request, reply, combinedSchema).statuses ?? [];
    seen += records.length;
    // Some versions count only the page itself, so a full page is never taken to be the last.
    const more = records.length >= FULL_PAGE.limit || seen < Number(reply.headers["x-total-count"]);
    return { records, next: more && records.length > 0 ? String(page + 1) : null };
  };
  return allPages(api.name, fetchPage);
}

function stateOf(status: Status, all: readonly Status[]): Check["state"] {
  const run = runOf(status);
  switch (status.status) {
    case "success":
    case "warning":
    case "skipped":
      return "passed";
    case "failure":
    case "error":
      return run !== undefined && CANCELED.test(status.description ?? "") ? "not_run" : "failed";
    default: {
      // A job that `needs` another is blocked too, and still says so while it runs. Only a whole run is held back.
      const isHeld = run !== undefined && all.filter((other) => runOf(other) === run).every(isBlocked);
      return isHeld ? "not_run" : "pending";
    }
  }
}

function runOf(status: Status): string | undefined {
  return JOB_PAGE.exec(status.target_url ?? "")?.[1];
}

function isBlocked(status: Status): boolean {
  return BLOCKED.test(status.description ?? "");
}
