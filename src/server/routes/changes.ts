import * as z from "zod";
import { RostrumError } from "../../model/error.ts";
import { isAtRest } from "../../model/record.ts";
import { type Steering, steer } from "../../steering/steer.ts";
import type { DiffView } from "../api/changes.ts";
import { type App, bodyOf, parseInput, route } from "../http.ts";
import { requireVersion, versionOf } from "../issue-version.ts";
import { reviewText } from "../review-text.ts";
import { type Dependencies, recordIn } from "./dependencies.ts";

const MOST_COMMENTS = 500;

const listQuery = z.object({ since: z.enum(["base", "review"]).default("base") });

const comment = z.strictObject({
  path: z.string().min(1),
  side: z.enum(["old", "new"]).default("new"),
  line: z.int().min(1),
  quote: z.string().regex(/^[^\n]*$/, "must be one line"),
  text: z.string().regex(/\S/, "cannot be empty"),
  object: z.string().nullish(),
});

const reviewBody = z
  .strictObject({
    head: z.string(),
    version: z.string().optional(),
    note: z.string().default(""),
    comments: z.array(comment).max(MOST_COMMENTS).default([]),
  })
  .refine(({ note, comments }) => note.trim() !== "" || comments.length > 0, "a review needs a note or a comment");

export function addChangesRoutes(app: App, path: string, { access, changes, snapshot }: Dependencies): void {
  route(app, "GET", `${path}/diff`, async (context) => {
    const record = recordIn(context, snapshot());
    const { branch = null, base = null } = record.workspace ?? {};
    return context.json({ branch, base, diff: await changes.diff(snapshot(), record) } satisfies DiffView);
  });
  route(app, "GET", `${path}/changes`, async (context) => {
    const { since } = parseInput(listQuery, context.req.query());
    return context.json(await changes.list(snapshot(), recordIn(context, snapshot()), since));
  });
  route(app, "GET", `${path}/changes/:file`, async (context) =>
    context.json(await changes.patch(snapshot(), recordIn(context, snapshot()), context.req.param("file") ?? "")),
  );
  route(app, "POST", `${path}/review`, async (context) => {
    access.requireToken(context.req);
    const { head, version, note, comments } = parseInput(reviewBody, await bodyOf(context));
    const current = snapshot();
    const record = recordIn(context, current);
    const { issue, standing } = record;
    // The state must hold while git is read, too.
    const seenVersion = version ?? versionOf(current, issue);
    const now = await changes.list(current, record, "base");
    // A running agent may never hold still, so there the review is of the head that its sender was shown.
    const seen = standing.kind === "running" ? changes.listed(record, head) : now;
    if (seen?.head !== head || seen.base === null) {
      throw new RostrumError(
        "stale",
        `the work on ${issue.identifier} has changed since you saw it, so nothing was sent`,
      );
    }
    const reviewed = { head, base: seen.base };
    const text = reviewText(note, comments, now.files);
    const steering: Steering =
      isAtRest(standing) || standing.kind === "awaiting_approval"
        ? { action: "reject", notes: text, reviewed }
        : { action: "say", text, reviewed };
    const precondition = (): void => requireVersion(snapshot(), issue, seenVersion);
    const message = await steer(current.store, async () => current, issue, steering, precondition);
    return context.json({ ok: true, issue: issue.identifier, action: steering.action, message });
  });
}
