// Making and changing the local tracker's issues.
import * as z from "zod";
import { currentAuthor, NO_VERDICT, type SavedIssue } from "../../daemon/local-issues.ts";
import { localTrackerOf } from "../../daemon/workflow-context.ts";
import { messageOf, RostrumError } from "../../model/error.ts";
import { CANCELED_STATE, DRAFT_STATE } from "../../trackers/local.ts";
import { BY_OPERATOR } from "../../workflow/eligibility.ts";
import { LOCAL_ACTIONS, type LocalAction } from "../api/issue.ts";
import { type App, bodyOf, parseInput, route } from "../http.ts";
import { issueView } from "../issue-view.ts";
import type { Dependencies } from "./dependencies.ts";
import { type ActionRequest, actionRoute } from "./steering.ts";

const creationKey = z.string().regex(/^[\w-]{8,64}$/, "must be 8 to 64 letters, digits, `_` or `-`");
const issueFields = z.strictObject({
  title: z.string(),
  body: z.string().optional(),
  labels: z.array(z.string()).optional(),
  priority: z.int().min(1).max(4).nullish(),
});
const attemptBody = z.strictObject({ attempt: creationKey.optional() });
const creationBody = issueFields.extend({ key: creationKey.optional(), ...attemptBody.shape });

export function addCreationRoutes(app: App, { access, localIssues, snapshot, env }: Dependencies): void {
  route(app, "POST", "/api/issues", async (context) => {
    access.requireToken(context.req);
    const { key, attempt, ...fields } = parseInput(creationBody, await bodyOf(context));
    const { title, body = null, labels = [], priority = null } = fields;
    const author = await currentAuthor(snapshot(), env);
    const draft = { title, description: body, labels, priority, author, native_ref: BY_OPERATOR };
    return context.json(
      await localIssues.create(snapshot(), draft, key === undefined ? undefined : { key, attempt }),
      201,
    );
  });
  route(app, "POST", "/api/creations/:key/cancel", async (context) => {
    access.requireToken(context.req);
    const key = parseInput(creationKey, context.req.param("key"));
    const { attempt } = parseInput(attemptBody, await bodyOf(context));
    return context.json(localIssues.cancelCreation(snapshot(), { key, attempt }));
  });
}

export function addLocalIssueRoutes(app: App, path: string, dependencies: Dependencies): void {
  for (const action of LOCAL_ACTIONS) {
    actionRoute(app, path, dependencies, action, (request) => perform(dependencies, action, request));
  }
}

/** It answers once the change is stored. `create_review` may take minutes, and the issue's view tells how it goes. */
async function perform(dependencies: Dependencies, action: LocalAction, request: ActionRequest): Promise<string> {
  const { localIssues, snapshot, env } = dependencies;
  const { issue, precondition } = request;
  const author = action === "comment" ? await currentAuthor(snapshot(), env) : "";
  const current = snapshot();
  const { store } = current;
  localTrackerOf(current);
  const saved = store.transaction(() => {
    precondition();
    const view = issueView(current, store.journal.recordOrNew(issue), localIssues.isReviewing(issue.id));
    if (view.local_actions.includes(action)) return save(dependencies, action, request, author);
    const stands = view.review?.status === "running" ? "being reviewed" : view.state;
    throw new RostrumError("not_steerable", `${issue.identifier} is ${stands}, which \`${action}\` does not suit`);
  });
  if (saved.issue.state !== DRAFT_STATE) localIssues.stopReviews(issue.id);
  localIssues
    .review(current, saved)
    .catch((error: unknown) => {
      store.journal.append(issue, { type: "warning", message: `${NO_VERDICT}: ${messageOf(error)}` });
    })
    // The store itself has failed. The issue stays a draft, and its view says that the review was interrupted.
    .catch(() => {});
  return describe(action, saved);
}

function save(
  { localIssues, snapshot }: Dependencies,
  action: LocalAction,
  { issue: { id }, body }: ActionRequest,
  author: string,
): SavedIssue {
  const context = snapshot();
  const issues = localIssues.issuesOf(context);
  switch (action) {
    case "edit": {
      const { body: description, ...fields } = parseInput(issueFields.partial(), body);
      return issues.change(id, { ...fields, description });
    }
    case "comment": {
      const { text } = parseInput(z.strictObject({ text: z.string() }), body);
      return { issue: issues.comment(id, author, text), wanted: null };
    }
    case "resubmit":
    case "reopen":
      return issues.resubmit(id);
    case "admit":
      return { issue: issues.move(id, localTrackerOf(context).readyState), wanted: null };
    case "cancel":
      return { issue: issues.move(id, CANCELED_STATE), wanted: null };
  }
}

function describe(action: LocalAction, { issue: { identifier, state }, wanted }: SavedIssue): string {
  if (action === "comment") return `commented on ${identifier}`;
  const inReview = state === DRAFT_STATE && wanted !== null && wanted !== DRAFT_STATE;
  if (action === "edit") return `saved ${identifier}${inReview ? ", and sent it to create_review" : ""}`;
  return inReview ? `sent ${identifier} to create_review` : `${identifier} is now ${state}`;
}
