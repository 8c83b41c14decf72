// Plays a test case: its run, and another after each thing that then happens to the work.
import { posix } from "node:path";
import { isForgeKind } from "../forges/forge.ts";
import type { RunnableHook } from "../hooks/declaration.ts";
import type { HookEvent, PayloadOf } from "../hooks/events.ts";
import { messageOf } from "../model/error.ts";
import type { EventPayload } from "../model/event.ts";
import { applyEvents } from "../model/event-table.ts";
import { fingerprint } from "../model/fingerprint.ts";
import { type Issue, normalizeIssue } from "../model/issue.ts";
import type { Cause } from "../model/landing.ts";
import { isWithin } from "../model/paths.ts";
import { endOf, type IssueRecord, newRecord, type RunStatus } from "../model/record.ts";
import { excerpt } from "../model/text.ts";
import type { RenderContext } from "../runner/render-context.ts";
import { decideLanding, type OpenWork } from "../scheduler/landing.ts";
import { roundEvents } from "../scheduler/round-feedback.ts";
import { effectOf, type Steering } from "../steering/effect.ts";
import { forgeStateOf } from "../trackers/settings.ts";
import { whyIneligible } from "../workflow/eligibility.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { type PathEntry, pathOf } from "./path.ts";
import { playHooks, playRun, type StepOutcome, type World } from "./play.ts";
import type { CaseData, Happening } from "./test-file.ts";

const SAMPLE_COMMIT = "0".repeat(40);

export interface PlayedCase {
  readonly status: RunStatus;
  /** Why it ended so. */
  readonly reason: string | null;
  /** The steps, and in words what happened between the runs. */
  readonly trace: readonly (PathEntry | string)[];
  readonly hooks: readonly { readonly hook: RunnableHook; readonly fires: boolean }[];
  /** The causes of landing's rounds. */
  readonly rounds: readonly Cause[];
  /** By name, how many times an outcome was asked for. */
  readonly asked: ReadonlyMap<string, number>;
  /** The item of `then` that could not happen. */
  readonly impossible?: { readonly index: number; readonly why: string };
}

export async function playCase(workflow: Workflow, data: CaseData): Promise<PlayedCase> {
  const player = new CasePlayer(workflow, data);
  const ineligible = whyIneligible(player.issue, workflow.tracker);
  if (ineligible !== undefined) return { ...player.result(), status: "skipped", reason: ineligible };
  await player.runWhileReady();
  for (const [index, happening] of data.then?.entries() ?? []) {
    const why = player.happen(happening, index);
    if (why !== undefined) return { ...player.result(), impossible: { index, why } };
    await player.runWhileReady();
  }
  return player.result();
}

class CasePlayer {
  readonly issue: Issue;
  readonly #workflow: Workflow;
  readonly #given: ReadonlyMap<string, NonNullable<CaseData["given"]>[string]>;
  readonly #asked = new Map<string, number>();
  readonly #files = new Map<string, string>();
  readonly #world: Omit<World, "started">;
  readonly #trace: (PathEntry | string)[] = [];
  readonly #hooks: { hook: RunnableHook; fires: boolean }[] = [];
  readonly #rounds: Cause[] = [];
  #record: IssueRecord;

  constructor(workflow: Workflow, { issue, vars, files, given = {} }: CaseData) {
    this.#workflow = { ...workflow, overrides: { ...workflow.overrides, ...vars } };
    this.issue = issueOf(issue, workflow);
    this.#record = newRecord(this.issue);
    this.#given = new Map(Object.entries(given));
    this.#addFiles(files);
    const { identifier } = this.issue;
    const { mode } = workflow.workspace;
    const path = mode === "in_place" ? workflow.dir : `/workspaces/${identifier}`;
    const branch = mode === "worktree" ? `rostrum/${identifier}` : null;
    this.#world = {
      workspace: { mode, path, branch, base: null, host: null, removed: false },
      hasFile: (name, text) => this.#hasFile(posix.resolve(path, name), text),
      nextOutcome: (name) => this.#nextOutcome(name),
      onHook: (hook, fires) => this.#hooks.push({ hook, fires }),
    };
  }

  result(): PlayedCase {
    const { status, error } = endOf(this.#record);
    const { standing } = this.#record;
    const reason = standing.kind === "awaiting_approval" ? `the step ${standing.step} waits for approval` : error;
    return { status, reason, trace: this.#trace, hooks: this.#hooks, rounds: this.#rounds, asked: this.#asked };
  }

  /** As in one `rostrum run`, a failed run is not tried again. */
  async runWhileReady(): Promise<void> {
    const { pullRequest, tracker } = this.#workflow;
    if (this.#record.standing.kind !== "ready") return;
    const context = this.#context();
    // During a round the issue stays in review.
    const started = context.record.landing?.round ? context.issue : afterMove(this.issue, tracker, "start");
    const { record, events } = await playRun(context, { ...this.#world, started });
    this.#record = record;
    this.#trace.push(...pathOf(events));
    const { standing } = record;
    this.#apply({ type: "announced", issue: this.issue, fingerprint: fingerprint(this.#context().issue) });
    if (standing.kind === "parked") this.#observe("parked", { reason: standing.reason });
    if (standing.kind === "awaiting_approval") this.#observe("approval_requested", { step: standing.step });
    if (standing.kind === "complete" && pullRequest && record.pull_request === null) {
      const url = "https://example.com/pull/1";
      this.#apply({ type: "pull_request_opened", url });
      this.#observe("pull_request_opened", { url });
    }
    if (record.last_run?.status === "succeeded") await this.runWhileReady();
  }

  /** Gives the reason if it cannot happen to the issue as it stands. */
  happen(happening: Happening, index: number): string | undefined {
    if (typeof happening === "string") return this.#steer({ action: happening });
    if (happening.reject !== undefined) return this.#steer({ action: "reject", notes: happening.reject });
    const { status } = endOf(this.#record);
    if (this.#record.standing.kind !== "complete") return `the work is not finished: its run ended as ${status}`;
    const work = workWith(happening, index);
    this.#apply({ type: "work_delivered", commit: work.head, time: 0 });
    const { workflow, issue, record } = this.#context();
    const { landing } = record;
    const action =
      landing && decideLanding(work, { workflow, issue, record: { ...record, landing }, ahead: undefined, now: 0 });
    const what = Object.keys(happening).join(" and ");
    this.#trace.push(
      action?.kind === "round" ? `${what}: a round for ${action.causes.join(" and ")}` : `${what}: no round`,
    );
    if (action?.kind !== "round") return undefined;
    this.#apply(...roundEvents(action, work, { workflow, record, logs: [], now: 0 }));
    if (action.spent) this.#observe("parked", { reason: endOf(this.#record).error });
    else this.#rounds.push(...action.causes);
    return undefined;
  }

  #steer(steering: Steering): string | undefined {
    try {
      const circumstances = { workflow: this.#workflow, issue: this.issue, live: true, now: 0 };
      const { events, message } = effectOf(steering, this.#record, circumstances);
      this.#apply(...events);
      this.#trace.push(`${steering.action}: ${message}`);
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  #context(): Omit<RenderContext, "step"> {
    const { standing, landing, progress } = this.#record;
    const inReview = standing.kind === "complete" || landing?.round;
    const move = inReview ? "success" : progress.steps.some(({ status }) => status !== "skipped") ? "start" : null;
    const issue = move ? afterMove(this.issue, this.#workflow.tracker, move) : this.issue;
    return { workflow: this.#workflow, issue, record: this.#record, batchId: "test" };
  }

  #apply(...events: EventPayload[]): void {
    this.#record = applyEvents(this.#record, events);
  }

  #observe<E extends HookEvent>(event: E, payload: PayloadOf<E>): void {
    playHooks({ context: { ...this.#context(), step: null }, event, payload }, this.#world);
  }

  #nextOutcome(name: string): StepOutcome {
    const given = this.#given.get(name);
    const times = this.#asked.get(name) ?? 0;
    this.#asked.set(name, times + 1);
    const { files, say = [], ...outcome } = (Array.isArray(given) ? given[times] : given) ?? {};
    this.#addFiles(files);
    return { ...outcome, say: [say].flat() };
  }

  #addFiles(files: CaseData["files"] = {}): void {
    for (const [name, text] of Object.entries(files)) this.#files.set(name, String(text ?? ""));
  }

  /** A folder exists if a file is given below it. */
  #hasFile(path: string, text: string | null): boolean {
    return [...this.#files].some(([name, held]) => {
      const given = posix.resolve(this.#world.workspace.path, name);
      return text === null ? isWithin(given, path) : given === path && held.includes(text);
    });
  }
}

function issueOf({ body, ...written }: CaseData["issue"] = {}, { tracker }: Workflow): Issue {
  const identifier = written.identifier ?? "R-1";
  return normalizeIssue({
    id: identifier,
    identifier,
    number: 1,
    title: "A sample issue",
    description: body,
    state: tracker.activeStates[0] ?? "Todo",
    labels: tracker.requiredLabels,
    author: tracker.allowedAuthors?.[0],
    ...written,
  });
}

/** On a forge, a transition adds a label. */
function afterMove(issue: Issue, { kind, transitions }: Workflow["tracker"], move: "start" | "success"): Issue {
  const to = transitions[move];
  if (to === null) return issue;
  if (!isForgeKind(kind)) return { ...issue, state: to };
  return forgeStateOf(to) === "label" ? normalizeIssue({ ...issue, labels: [...issue.labels, to] }) : issue;
}

/** The finished work as a forge would show it. Each happening finds it at a new head. */
function workWith({ check_failed, review, conflict }: Exclude<Happening, string>, index: number): OpenWork {
  const head = String(index + 1).padEnd(SAMPLE_COMMIT.length, "a");
  const name = excerpt(check_failed?.split(":")[0] ?? "", 80);
  const remark = { id: head, author: "reviewer", byBot: false, commit: head, comments: [] };
  return {
    kind: "open",
    head,
    sameWork: [head],
    base: { commit: SAMPLE_COMMIT, ref: "refs/heads/main", name: "main" },
    upToDate: conflict === undefined,
    conflicts: conflict === undefined ? [] : [conflict],
    empty: false,
    unpushed: false,
    request: { draft: false, queued: false, hasQueue: false },
    checks:
      check_failed === undefined ? [] : [{ name, state: "failed", description: check_failed, url: null, logId: null }],
    baseChecks: { tip: [], mergeBase: [] },
    reviews: review === undefined ? [] : [{ ...remark, decision: "changes_requested", text: review }],
  };
}
