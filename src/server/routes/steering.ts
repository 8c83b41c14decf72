import * as z from "zod";
import { landingSourcesOf } from "../../daemon/landing-facts.ts";
import { RostrumError } from "../../model/error.ts";
import type { IssueBrief, IssueRecord } from "../../model/record.ts";
import { accept } from "../../steering/accept.ts";
import { type Steering, steer } from "../../steering/steer.ts";
import { ACTIONS, type Action, type IssueView } from "../api/issue.ts";
import { type App, bodyOf, parseInput, route } from "../http.ts";
import { requireVersion, versionOf } from "../issue-version.ts";
import { issueView } from "../issue-view.ts";
import { pendingStepOf } from "../pending-step.ts";
import { type Dependencies, recordIn } from "./dependencies.ts";

const versioned = z.looseObject({ version: z.string().optional() });
const acceptBody = z.strictObject({
  commit: z
    .string()
    .regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/, "must be a commit's whole id")
    .optional(),
});

export interface ActionRequest {
  readonly issue: IssueBrief;
  /** Without `version`. */
  readonly body: unknown;
  /** To be called in the transaction that stores the effect. It throws if the sender saw another state. */
  precondition(): void;
}

/** A route that acts on an issue. `perform` gives what was done, in words. */
export function actionRoute(
  app: App,
  path: string,
  { access, snapshot }: Dependencies,
  action: string,
  perform: (request: ActionRequest) => Promise<string>,
): void {
  route(app, "POST", `${path}/${action}`, async (context) => {
    access.requireToken(context.req);
    const { version, ...body } = parseInput(versioned, await bodyOf(context));
    const { issue } = recordIn(context, snapshot());
    const message = await perform({ issue, body, precondition: () => requireVersion(snapshot(), issue, version) });
    return context.json({ ok: true, issue: issue.identifier, action, message });
  });
}

export function addSteeringRoutes(app: App, path: string, dependencies: Dependencies): void {
  const { snapshot, localIssues, env } = dependencies;
  route(app, "GET", path, async (context) => {
    const current = snapshot();
    // The version is read first: if another process steers in between, it is too old for the view, and never too new.
    const version = versionOf(current, recordIn(context, current).issue);
    const record = recordIn(context, current);
    const view = issueView(current, record, localIssues.isReviewing(record.issue.id));
    const pending_step = await pendingStepOf(current, record, env);
    return context.json({ ...view, version, pending_step } satisfies IssueView);
  });
  for (const action of ACTIONS) {
    actionRoute(app, path, dependencies, action, async ({ issue, body, precondition }) => {
      const current = snapshot();
      if (action === "accept") {
        const seen = { ...parseInput(acceptBody, body), precondition };
        return (await accept(landingSourcesOf(current, env), issue, seen)).message;
      }
      const { steering, step } = steeringOf(action, body);
      return steer(
        current.store,
        async () => current,
        issue,
        steering,
        () => {
          precondition();
          requireStep(current.store.journal.recordOrNew(issue), step);
        },
      );
    });
  }
}

function steeringOf(action: Exclude<Action, "accept">, body: unknown): { steering: Steering; step?: string } {
  if (action === "reject") return { steering: { action, ...parseInput(z.strictObject({ notes: z.string() }), body) } };
  if (action === "say") {
    const message = parseInput(z.strictObject({ text: z.string(), now: z.boolean().optional() }), body);
    return { steering: { action, ...message } };
  }
  return { steering: { action }, ...parseInput(z.object({ step: z.string().optional() }), body) };
}

function requireStep({ issue, standing }: IssueRecord, step: string | undefined): void {
  if (standing.kind !== "awaiting_approval" || step === undefined || step === standing.step) return;
  throw new RostrumError("not_steerable", `${issue.identifier} now waits at the step ${standing.step}, not ${step}`);
}
