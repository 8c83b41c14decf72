import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import * as z from "zod";
import { RostrumError } from "../model/error.ts";
import { DEFAULT_PERIOD, startOfPeriod } from "../model/period.ts";
import type { IssueRecord } from "../model/record.ts";
import { HOUR_MS, iso } from "../model/time.ts";
import { pauseAll, resumeAll } from "../steering/pause.ts";
import { type Steering, steer } from "../steering/steer.ts";
import type { AccessControl } from "./access.ts";
import { ACTIONS, type Action, type BoardView, type CreatedIssue, type DiffView, type SpendRow } from "./api-types.ts";
import type { BackgroundTasks } from "./background-tasks.ts";
import { boardView } from "./board-view.ts";
import type { DaemonSnapshot } from "./daemon-snapshot.ts";
import type { EventStreams } from "./event-stream.ts";
import {
  type App,
  bodyOf,
  errorResponse,
  pageResponse,
  parseInput,
  type RequestContext,
  route,
  wholeNumber,
} from "./http.ts";
import { issueView, recordNamed } from "./issue-view.ts";
import type { Metrics } from "./metrics.ts";
import { stateView } from "./state-view.ts";
import { timelineView } from "./timeline-view.ts";
import type { Webhook } from "./webhook.ts";
import { workflowView } from "./workflow-view.ts";

interface Dependencies {
  readonly access: AccessControl;
  readonly tasks: BackgroundTasks;
  readonly metrics: Metrics;
  readonly streams: EventStreams;
  readonly webhook: Webhook;
  snapshot(): DaemonSnapshot;
  pollNow(): void;
}

const boardQuery = z.object({ limit: wholeNumber(1, 1000).default(25) });
const spendQuery = z.object({ hours: wholeNumber(1, 24 * 92).default(24) });
const streamQuery = z.object({ after: wholeNumber(0).optional(), issue: z.string().optional() });
const eventsQuery = z.object({
  after: wholeNumber(0).optional(),
  before: wholeNumber(0).default(Number.MAX_SAFE_INTEGER),
  limit: wholeNumber(1, 1000).default(200),
});
const pauseBody = z.strictObject({ now: z.boolean().optional(), reason: z.string().optional() });
const issueBody = z.strictObject({
  title: z.string(),
  body: z.string().optional(),
  labels: z.array(z.string()).optional(),
  priority: z.int().min(1).max(4).optional(),
});

export function createApp(dependencies: Dependencies): App {
  const app: App = new Hono({ strict: false });
  app.onError((error) => errorResponse(error));
  app.notFound(() => errorResponse(new RostrumError("not_found", "there is no such route")));
  // Before the access check: a forge comes through a proxy under any name, and has a signature in place of the token.
  route(app, "POST", "/webhooks/forge", (context) => dependencies.webhook.receive(context));
  // A supervisor has no token. An answer shows that the daemon is not frozen, and tells nothing else.
  route(app, "GET", "/healthz", (context) => context.json({ ok: true }));
  app.use((context, next) => {
    dependencies.access.checkRequest(context.req);
    return next();
  });
  addDaemonRoutes(app, dependencies);
  // The second prefix also reaches an issue that is named `state` or `refresh`.
  for (const prefix of ["/api/v1", "/api/issues"]) addIssueRoutes(app, `${prefix}/:issue`, dependencies);
  return app;
}

/** Only the two routes that Symphony specifies are under `/api/v1`, where any other name could be an issue's. */
function addDaemonRoutes(app: App, { access, tasks, metrics, streams, snapshot, pollNow }: Dependencies): void {
  route(app, "GET", "/", pageResponse);
  route(app, "GET", "/metrics", async (context) =>
    context.body(await metrics.report(snapshot()), 200, { "Content-Type": metrics.contentType }),
  );
  route(app, "GET", "/api/v1/state", (context) => context.json(stateView(snapshot())));
  route(app, "POST", "/api/v1/refresh", (context) => {
    const { scheduler, now } = snapshot();
    pollNow();
    const coalesced = scheduler.nextPollAt === 0;
    return context.json({ queued: true, coalesced, requested_at: iso(now), operations: ["poll", "reconcile"] }, 202);
  });
  route(app, "GET", "/api/board", (context) => {
    const view = boardView(snapshot(), parseInput(boardQuery, context.req.query()).limit);
    return context.json({ ...view, token_required: access.exposed } satisfies BoardView);
  });
  route(app, "POST", "/api/pause", async (context) => {
    access.requireToken(context.req);
    const options = parseInput(pauseBody, await bodyOf(context));
    return context.json({ ok: true, action: "pause", message: pauseAll(snapshot().store, options) });
  });
  route(app, "POST", "/api/resume", (context) => {
    access.requireToken(context.req);
    return context.json({ ok: true, action: "resume", message: resumeAll(snapshot().store) });
  });
  route(app, "GET", "/api/workflow", (context) => context.json(workflowView(snapshot())));
  route(app, "GET", "/api/spend", (context) => {
    const { store, now } = snapshot();
    const rows = store.dashboard.spend(now - parseInput(spendQuery, context.req.query()).hours * HOUR_MS);
    return context.json({
      rows: rows.map((row): SpendRow => ({ ...row, hour: iso(row.hour), cost_known: row.cost_usd > 0 })),
    });
  });
  route(app, "GET", "/api/report", (context) => {
    const { store, now } = snapshot();
    return Response.json(store.reports.report(startOfPeriod(context.req.query("since") ?? DEFAULT_PERIOD, now), now));
  });
  route(app, "GET", "/api/events", (context) => {
    const { req } = context;
    const { after, issue } = parseInput(streamQuery, {
      ...req.query(),
      after: req.header("last-event-id") || req.query("after"),
    });
    const issueId = issue === undefined ? undefined : recordNamed(snapshot(), issue).issue.id;
    streams.open(context.env.outgoing, { after, issueId });
    return RESPONSE_ALREADY_SENT;
  });
  route(app, "POST", "/api/issues", async (context) => {
    access.requireToken(context.req);
    const { body, ...fields } = parseInput(issueBody, await bodyOf(context));
    return context.json(
      (await tasks.createIssue(snapshot(), { ...fields, description: body })) satisfies CreatedIssue,
      201,
    );
  });
}

function addIssueRoutes(app: App, path: string, { access, tasks, snapshot }: Dependencies): void {
  const recordOf = (context: RequestContext): IssueRecord => recordNamed(snapshot(), context.req.param("issue") ?? "");
  route(app, "GET", path, (context) => context.json(issueView(snapshot(), recordOf(context))));
  route(app, "GET", `${path}/timeline`, (context) =>
    context.json(timelineView(snapshot().store, recordOf(context).issue.id)),
  );
  route(app, "GET", `${path}/events`, (context) => {
    const { after, before, limit } = parseInput(eventsQuery, context.req.query());
    const { journal } = snapshot().store;
    const { id } = recordOf(context).issue;
    const events =
      after === undefined ? journal.eventsBefore(before, id, limit) : journal.eventsAfter(after, id, limit);
    return Response.json({ events: events.filter(({ seq }) => seq < before) });
  });
  route(app, "GET", `${path}/diff`, async (context) => {
    const { workspace } = recordOf(context);
    const diff = workspace && (await tasks.diff(snapshot(), workspace));
    return context.json({ branch: workspace?.branch ?? null, base: workspace?.base ?? null, diff } satisfies DiffView);
  });
  for (const action of ACTIONS) {
    route(app, "POST", `${path}/${action}`, async (context) => {
      access.requireToken(context.req);
      const body = await bodyOf(context);
      const record = recordOf(context);
      const current = snapshot();
      const message = await steer(current.store, async () => current, record.issue, steeringOf(action, body, record));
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
