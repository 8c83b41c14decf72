// The forms of GitHub's pull requests, which Gitea has too.
import * as z from "zod";
import { optional, optionalText, requiredText, timeSchema } from "../http/fields.ts";
import type { PullRequest } from "./pull-requests.ts";

const repository = optional(z.object({ id: optional(z.number()), full_name: requiredText }));

export const listedPull: z.ZodType<PullRequest & { readonly label: string | null; readonly forked: boolean }> = z
  .object({
    number: z.int(),
    html_url: requiredText,
    state: z.enum(["open", "closed"]),
    draft: z.boolean().catch(false),
    merged_at: optionalText,
    head: z.object({ label: optionalText, sha: optionalText, repo: repository }),
    base: z.object({ repo: repository }),
  })
  .transform(({ number, html_url, state, draft, merged_at, head, base }) => ({
    number,
    url: html_url,
    state: merged_at === null ? state : ("merged" as const),
    draft,
    tip: head.sha,
    label: head.label,
    forked: head.repo?.id !== base.repo?.id,
  }));

/** Gives its address. */
export const openedPull = z.object({ html_url: requiredText }).transform((pull) => pull.html_url);

export const changedPull = z
  .object({ number: z.int(), updated_at: timeSchema })
  .transform(({ number, updated_at }) => ({ number, at: updated_at }));

/** What an update adds for a request that is closed. One that was open gets no state, which people may just have changed. */
export function reopening({ state }: PullRequest): { readonly state?: "open" } {
  return state === "closed" ? { state: "open" } : {};
}
