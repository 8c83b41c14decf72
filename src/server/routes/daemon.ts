import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import * as z from "zod";
import { DEFAULT_PERIOD, startOfPeriod } from "../../model/period.ts";
import { HOUR_MS, iso } from "../../model/time.ts";
import { pauseAll, resumeAll } from "../../steering/pause.ts";
import type { SpendRow } from "../api/state.ts";
import { type App, bodyOf, pageResponse, parseInput, route, wholeNumber } from "../http.ts";
import { recordNamed } from "../issue-view.ts";
import { stateView } from "../state-view.ts";
import { workflowView } from "../workflow-view.ts";
import type { Dependencies } from "./dependencies.ts";

const spendQuery = z.object({ hours: wholeNumber(1, 24 * 92).default(24) });
const streamQuery = z.object({ after: wholeNumber(0).optional(), issue: z.string().optional() });
const pauseBody = z.strictObject({ now: z.boolean().optional(), reason: z.string().optional() });

/** Only the two routes that Symphony specifies are under `/api/v1`, where any other name could be an issue's. */
export function addDaemonRoutes(app: App, { access, metrics, streams, tasks, snapshot, pollNow }: Dependencies): void {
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
  route(app, "GET", "/api/spend", async (context) => {
    const { store, now } = snapshot();
    const since = now - parseInput(spendQuery, context.req.query()).hours * HOUR_MS;
    const rows = await tasks.summarize(store, "spend", since, now);
    return context.json({ rows: rows.map((row): SpendRow => ({ ...row, hour: iso(row.hour) })) });
  });
  route(app, "GET", "/api/report", async (context) => {
    const { store, now } = snapshot();
    const since = startOfPeriod(context.req.query("since") ?? DEFAULT_PERIOD, now);
    return Response.json(await tasks.summarize(store, "report", since, now));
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
}
