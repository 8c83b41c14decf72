import { setImmediate as nextTurn } from "node:timers/promises";
import * as z from "zod";
import { RostrumError } from "../../model/error.ts";
import { openParkedIssues, steer } from "../../steering/steer.ts";
import { type BoardView, LANE_NAMES, type ParkedIssue, type RetryResult } from "../api/board.ts";
import { boardView, laneView, searchView } from "../board-view.ts";
import type { DaemonSnapshot } from "../daemon-snapshot.ts";
import { type App, bodyOf, parseInput, route, wholeNumber } from "../http.ts";
import { requireVersion, versionOf } from "../issue-version.ts";
import { recordNamed } from "../issue-view.ts";
import type { Dependencies } from "./dependencies.ts";

const pageQuery = z.object({ limit: wholeNumber(1, 1000).default(25), offset: wholeNumber(0).default(0) });
const searchQuery = pageQuery.extend({ q: z.string().max(1000).default("") });
const laneParameter = z.object({ lane: z.enum(LANE_NAMES) });
const seenIssue = z.strictObject({ issue: z.string(), version: z.string() });
const retryBody = z.strictObject({ issues: z.array(seenIssue) });

/** Add these before the route that creates issues, which refuses every other method on its path. */
export function addBoardRoutes(app: App, { access, snapshot }: Dependencies): void {
  route(app, "GET", "/api/board", (context) => {
    const view = boardView(snapshot(), parseInput(pageQuery, context.req.query()).limit);
    return context.json({ ...view, token_required: access.exposed } satisfies BoardView);
  });
  route(app, "GET", "/api/board/:lane", (context) => {
    const { lane } = parseInput(laneParameter, context.req.param());
    return context.json(laneView(snapshot(), lane, parseInput(pageQuery, context.req.query())));
  });
  app.get("/api/issues", (context) => {
    const { q, ...page } = parseInput(searchQuery, context.req.query());
    return context.json(searchView(snapshot(), q, page));
  });
  route(app, "GET", "/api/parked", async (context) => {
    // It asks the tracker, whose rate limit a request without the token must not use up.
    access.requireToken(context.req);
    const issues: ParkedIssue[] = [];
    for (const brief of await openParkedIssues(snapshot())) {
      // Each takes several reads of the store, and a long list would keep everything else waiting.
      await nextTurn();
      const current = snapshot();
      const { standing } = current.store.journal.recordOrNew(brief);
      if (standing.kind !== "parked") continue;
      const version = versionOf(current, brief);
      issues.push({ issue: brief.identifier, title: brief.title, reason: standing.reason, version });
    }
    return context.json({ issues });
  });
  route(app, "POST", "/api/retry", async (context) => {
    access.requireToken(context.req);
    const results: RetryResult[] = [];
    for (const seen of parseInput(retryBody, await bodyOf(context)).issues) {
      results.push(await retry(snapshot, seen));
      // The local tracker answers without I/O, so a long list would keep everything else waiting.
      await nextTurn();
    }
    return context.json({ ok: results.every(({ ok }) => ok), action: "retry", results });
  });
}

async function retry(snapshot: () => DaemonSnapshot, seen: z.infer<typeof seenIssue>): Promise<RetryResult> {
  const current = snapshot();
  try {
    const { issue } = recordNamed(current, seen.issue);
    const unchanged = (): void => requireVersion(snapshot(), issue, seen.version);
    const message = await steer(current.store, async () => current, issue, { action: "retry" }, unchanged);
    return { ok: true, issue: seen.issue, message };
  } catch (error) {
    if (!(error instanceof RostrumError)) throw error;
    return { ok: false, issue: seen.issue, error: { code: error.code, message: error.message } };
  }
}
