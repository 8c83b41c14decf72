import type { Json } from "../model/json.ts";
import { type PauseReport, pauseReportOf } from "../model/pause.ts";
import type { IssueRecord } from "../model/record.ts";
import { iso } from "../model/time.ts";
import type { Usage } from "../model/usage.ts";
import type { RetryRow, RunningRow, Tokens } from "./api/state.ts";
import { issueIdentity, lastSeenIssue } from "./card-view.ts";
import { type DaemonSnapshot, pausesOf, queueOf } from "./daemon-snapshot.ts";

interface StateView {
  readonly generated_at: string;
  readonly counts: { readonly running: number; readonly retrying: number };
  readonly running: readonly RunningRow[];
  readonly retrying: readonly RetryRow[];
  readonly codex_totals: Tokens & { readonly seconds_running: number };
  readonly rate_limits: Json;
  readonly paused: readonly PauseReport[];
}

/** `GET /api/v1/state`, as Symphony specifies it. Its totals are those of all agents, since the daemon started. */
export function stateView(snapshot: DaemonSnapshot): StateView {
  const { store, stats, now } = snapshot;
  const running = store.journal.records("running").flatMap((record) => runningRow(snapshot, record) ?? []);
  const retrying = queueOf(snapshot).retrying.flatMap((id) => {
    const record = store.journal.record(id);
    return (record && retryRow(record)) ?? [];
  });
  return {
    generated_at: iso(now),
    counts: { running: running.length, retrying: retrying.length },
    running,
    retrying,
    codex_totals: { ...tokensOf(stats.usage), seconds_running: stats.secondsRunning(now) },
    rate_limits: stats.rateLimits,
    paused: pausesOf(snapshot).map(pauseReportOf),
  };
}

export function runningRow(snapshot: DaemonSnapshot, { issue, standing }: IssueRecord): RunningRow | null {
  if (standing.kind !== "running") return null;
  const run = snapshot.stats.runStats(issue.id, snapshot.now);
  return {
    ...issueIdentity(issue),
    state: (lastSeenIssue(snapshot, issue.id) ?? issue).state,
    session_id: run.sessionId,
    turn_count: run.turns,
    last_event: run.lastEvent,
    last_message: run.lastMessage,
    started_at: iso(run.startedAt),
    last_event_at: iso(run.lastEventAt),
    tokens: tokensOf(run.usage),
  };
}

export function retryRow({ issue, standing, attempts }: IssueRecord): RetryRow | null {
  if (standing.kind !== "retrying") return null;
  return { ...issueIdentity(issue), attempt: attempts, due_at: iso(standing.due_at), error: standing.error };
}

/** Symphony's counts are always numbers. */
function tokensOf({ input_tokens, output_tokens, total_tokens }: Usage): Tokens {
  return { input_tokens: input_tokens ?? 0, output_tokens: output_tokens ?? 0, total_tokens: total_tokens ?? 0 };
}
