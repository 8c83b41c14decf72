import * as z from "zod";
import { RostrumError } from "../../model/error.ts";
import type { IssueRecord } from "../../model/record.ts";
import { type Steering, steer } from "../../steering/steer.ts";
import { ACTIONS, type Action, type CreatedIssue } from "../api/issue.ts";
import { type App, bodyOf, parseInput, route } from "../http.ts";
import { requireVersion } from "../issue-version.ts";
import { issueView } from "../issue-view.ts";
import { type Dependencies, recordIn } from "./dependencies.ts";

const issueBody = z.strictObject({
  title: z.string(),
  body: z.string().optional(),
  labels: z.array(z.string()).optional(),
  priority: z.int().min(1).max(4).optional(),
});

const versioned = z.looseObject({ version: z.string().optional() });

export function addCreateRoute(app: App, { access, tasks, snapshot }: Dependencies): void {
  route(app, "POST", "/api/issues", async (context) => {
    access.requireToken(context.req);
    const { body, ...fields } = parseInput(issueBody, await bodyOf(context));
    return context.json(
      (await tasks.createIssue(snapshot(), { ...fields, description: body })) satisfies CreatedIssue,
      201,
    );
  });
}

export function addSteeringRoutes(app: App, path: string, { access, snapshot }: Dependencies): void {
  route(app, "GET", path, (context) => context.json(issueView(snapshot(), recordIn(context, snapshot()))));
  for (const action of ACTIONS) {
    route(app, "POST", `${path}/${action}`, async (context) => {
      access.requireToken(context.req);
      const { version, ...body } = parseInput(versioned, await bodyOf(context));
      const record = recordIn(context, snapshot());
      const current = snapshot();
      const message = await steer(
        current.store,
        async () => current,
        record.issue,
        steeringOf(action, body, record),
        () => requireVersion(snapshot(), record.issue, version),
      );
      return context.json({ ok: true, issue: record.issue.identifier, action, message });
    });
  }
}

function steeringOf(action: Action, body: unknown, { issue, standing }: IssueRecord): Steering {
  if (action === "reject") return { action, ...parseInput(z.strictObject({ notes: z.string() }), body) };
  if (action === "say")
    return { action, ...parseInput(z.strictObject({ text: z.string(), now: z.boolean().optional() }), body) };
  const { step } = parseInput(z.object({ step: z.string().optional() }), body);
  // A page that is out of date must not approve a step that its reader has not seen.
  if (standing.kind === "awaiting_approval" && step !== undefined && step !== standing.step) {
    throw new RostrumError("not_steerable", `${issue.identifier} now waits at the step ${standing.step}, not ${step}`);
  }
  return { action };
}
