// One look at an issue's finished work: finds how it stands, and does what `decideLanding` says until it must wait.
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { MergeAnswer, Requests } from "../forges/requests.ts";
import type { HookEvent, PayloadOf } from "../hooks/events.ts";
import { isPermanentFailure } from "../http/errors.ts";
import type { Host } from "../machine/host.ts";
import { unlessAborted } from "../model/async.ts";
import { messageOf } from "../model/error.ts";
import type { EventOf, EventPayload } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import type { Check, LandingWait } from "../model/landing.ts";
import { type IssueRecord, isAtRest } from "../model/record.ts";
import { headline } from "../model/text.ts";
import {
  decideLanding,
  isOutOfRounds,
  type LandingAction,
  type LandingFacts,
  landingSettingsOf,
  type OpenWork,
  type RoundDue,
  wait,
} from "../scheduler/landing.ts";
import { MOST_LOGS, roundEvents } from "../scheduler/round-feedback.ts";
import { aheadOf, landingOf, requestNumberOf } from "../scheduler/watching.ts";
import { StoreError } from "../store/database.ts";
import { DONE_STATE } from "../trackers/local.ts";
import { mergeIntoLocalBase } from "../workspace/local-merge.ts";
import { type Fetched, mergeRemoteCommits, pushBranch } from "../workspace/remote.ts";
import { mergeBaseIntoBranch } from "../workspace/update-branch.ts";
import { notifyObservers } from "./dispatch.ts";
import { headSeen } from "./landing-due.ts";
import { type LandingRecord, type LandingSources, readLandingFacts } from "./landing-facts.ts";
import { keepRequestCurrent } from "./pull-request.ts";
import { REOPEN } from "./sync-tracker.ts";

/** A look takes at most this many actions, so that a base that keeps moving cannot hold it for ever. */
const MOST_ACTIONS = 6;
/** Just after a push, a forge takes a moment to know whether it can merge. */
const MERGE_RETRY_MS = 1000;

export interface LookOptions extends LandingSources {
  readonly host: Host;
  /** The issue whose turn it is to merge. */
  first(): IssueRecord | undefined;
  /** Runs `work` while no other change is being merged. */
  inMergeOrder<T>(work: () => Promise<T>): Promise<T>;
  readonly signal: AbortSignal;
}

export class Look {
  readonly #options: LookOptions;
  #issue: Issue;
  #checks: readonly Check[] | undefined;

  constructor(options: LookOptions, issue: Issue) {
    this.#options = options;
    this.#issue = issue;
  }

  /** Whatever goes wrong becomes what the work waits for, so only a failure of the store rejects. False if something did. */
  async take(): Promise<boolean> {
    const { signal } = this.#options;
    try {
      for (let taken = 0; taken < MOST_ACTIONS; taken++) if (!(await this.#act(false))) return true;
      this.#noteWait(wait("forge", "its branch or its base keeps moving, or the forge is not ready", true).wait);
    } catch (error) {
      if (error instanceof StoreError) throw error;
      if (!signal.aborted)
        this.#noteWait(wait("forge", messageOf(error), this.#record()?.landing.waiting?.in_line).wait);
    }
    return false;
  }

  /** Takes one action. True if another may follow at once. */
  async #act(mayMerge: boolean): Promise<boolean> {
    const { context, signal, inMergeOrder } = this.#options;
    const before = this.#record();
    if (!before) return false;
    const facts = await unlessAborted(readLandingFacts(this.#options, this.#issue, before), signal);
    if (facts.kind === "open") await this.#noteWork(facts, before);
    let action = this.#decide(facts);
    if (action && action.kind !== "ended" && (action.kind !== "waiting" || action.wait.kind === "issue")) {
      // The issue may have been closed since the tracker was last asked.
      const [issue] = await context.tracker.byIds([this.#issue.id]);
      if (issue === undefined) return false;
      this.#issue = issue;
      action = this.#decide(facts);
    }
    if (action?.kind === "ended") this.#end(action.state, action.commit);
    if (action?.kind === "waiting") this.#noteWait(action.wait);
    if (!action || facts.kind !== "open" || signal.aborted) return false;
    switch (action.kind) {
      case "round":
        await this.#startRound(action, facts);
        return false;
      case "judge":
      case "verify":
        this.#storeIfComplete(this.#recheck(action, facts));
        return false;
      case "update":
        return this.#update(facts);
      case "merge":
        // Another merge may have moved the base since the facts were read, so they are read again in its turn.
        return mayMerge ? this.#merge(facts) : inMergeOrder(() => this.#act(true));
      default:
        return false;
    }
  }

  /** Undefined once a person has asked for something else. */
  #record(): LandingRecord | undefined {
    const record = this.#options.context.store.journal.recordOrNew(this.#issue);
    const landing = landingOf(record);
    return landing && landing.state !== "merged" && isAtRest(record.standing) ? { ...record, landing } : undefined;
  }

  #decide(facts: LandingFacts): LandingAction | undefined {
    const { context, first } = this.#options;
    const record = this.#record();
    if (!record || (facts.kind === "open" && record.standing.kind !== "complete")) return undefined;
    const now = Date.now();
    const ahead = aheadOf(record, first());
    return decideLanding(facts, { workflow: context.workflow, issue: this.#issue, record, ahead, now });
  }

  readonly #emit = (event: EventPayload): void => this.#options.context.store.journal.append(this.#issue, event);

  readonly #warn = (message: string): void => this.#emit({ type: "warning", message });

  async #noteWork(work: OpenWork, before: LandingRecord): Promise<void> {
    const seen = headSeen(work, before);
    if (seen) this.#noteHead(seen);
    this.#checks = work.checks;
    // An action may follow in place of a wait. It must find the work open, and the checks that the next head will have.
    const hasNewChecks = work.checks.length > 0 && (seen || before.landing.checks.length === 0);
    if (hasNewChecks || before.landing.state === "closed") this.#noteWait(before.landing.waiting);
    if (work.request === null) return;
    if (seen?.pushed) await this.#takeInPushes(before);
    await keepRequestCurrent(this.#options.context, this.#issue, work, this.#emit);
  }

  /** A person's push has the rounds count anew, so the round that was one too many may now run. */
  #noteHead(seen: EventOf<"head_seen">): void {
    const { workflow, store } = this.#options.context;
    store.transaction(() => {
      const resumes = seen.pushed && isOutOfRounds(store.journal.recordOrNew(this.#issue), workflow);
      this.#emit(seen);
      if (!resumes) return;
      this.#emit({ type: "standing_set", standing: { kind: "ready" } });
      this.#emit(REOPEN);
    });
  }

  #noteWait(waiting: LandingWait | null): void {
    const record = this.#record();
    if (!record) return;
    const { landing } = record;
    const checks = this.#checks?.map(({ name, state, url }) => ({ name, state, url })) ?? landing.checks;
    // A failure to ask says nothing of whether a closed request has been reopened.
    if (landing.state === "closed" && waiting?.kind === "forge") return;
    if (landing.state === "open" && isDeepStrictEqual([landing.waiting, landing.checks], [waiting, checks])) return;
    this.#emit({ type: "landing_waits", waiting, checks, time: Date.now() });
  }

  #storeIfComplete(...events: EventPayload[]): void {
    this.#options.context.store.transaction(() => {
      if (this.#record()?.standing.kind === "complete") events.forEach(this.#emit);
    });
  }

  #end(state: "merged" | "closed", commit: string | null): void {
    const { workflow, store } = this.#options.context;
    const before = store.journal.recordOrNew(this.#issue);
    if (before.landing?.state === state) return;
    const accepted = before.landing?.accepted && workflow.tracker.kind === "local" ? DONE_STATE : null;
    const to = state === "merged" ? (workflow.tracker.transitions.merged ?? accepted) : null;
    store.transaction(() => {
      this.#emit({ type: "landing_ended", state, commit });
      if (to !== null)
        this.#emit({ type: "write_pending", write: { kind: "move", to, merged: true }, failures: 0, due_at: 0 });
    });
    if (state === "merged") this.#observe("merged", { commit, url: before.pull_request });
  }

  #observe<E extends HookEvent>(event: E, payload: PayloadOf<E>): void {
    notifyObservers({ ...this.#options, issue: this.#issue, batchId: null, emit: this.#emit }, event, payload);
  }

  async #startRound(due: RoundDue, work: OpenWork): Promise<void> {
    const { workflow, forge, store } = this.#options.context;
    const failedBefore = this.#record()?.landing.waiting?.kind === "forge";
    const logs: (string | null)[] = [];
    for (const check of due.checks.slice(0, MOST_LOGS)) {
      logs.push(forge && work.checks.includes(check) ? await logOrNull(forge.requests, check, failedBefore) : null);
    }
    this.#storeIfComplete(
      ...roundEvents(due, work, { workflow, record: store.journal.recordOrNew(this.#issue), logs, now: Date.now() }),
    );
    const { standing } = store.journal.recordOrNew(this.#issue);
    if (due.spent && standing.kind === "parked") this.#observe("parked", { reason: standing.reason });
  }

  #recheck(action: LandingAction, { head }: OpenWork): EventPayload {
    const time = Date.now();
    if (action.kind !== "judge") return { type: "verify_requested", commit: head, time };
    const round = { causes: [], merge: null, reviews: [], in_line: true };
    return {
      type: "landing_round",
      round,
      next_step: action.step,
      text: null,
      renews_budget: false,
      summary: null,
      time,
    };
  }

  /** Gives what was fetched; null without a forge. */
  async #takeInPushes({ workspace }: IssueRecord): Promise<Fetched | null> {
    const { config, fetcher, signal } = this.#options;
    if (!workspace?.branch) return null;
    const { fetched } = await unlessAborted(fetcher(workspace.branch), signal);
    if (fetched) await mergeRemoteCommits(config, workspace, workspace.branch, fetched, this.#warn);
    return fetched;
  }

  async #update(work: OpenWork): Promise<boolean> {
    const { config, signal } = this.#options;
    const record = this.#record();
    const { workspace } = record ?? {};
    if (!record || !workspace?.branch) return false;
    const { branch } = workspace;
    const fetched = work.request && (await this.#takeInPushes(record));
    const updated = await mergeBaseIntoBranch(config, { ...workspace, branch }, work.base);
    // Commits that only this machine had may conflict. Once they are pushed, the next facts show that.
    if (fetched) await pushBranch(config, branch, fetched, signal);
    if ("commit" in updated) this.#emit({ type: "branch_updated", commit: updated.commit });
    return true;
  }

  async #merge(work: OpenWork): Promise<boolean> {
    const answer = await this.#tryMerge(work);
    switch (answer.kind) {
      case "merged":
        // A forge's next answer has the commit.
        if (answer.commit === undefined) return true;
        this.#end("merged", answer.commit);
        return false;
      case "queued":
        this.#emit({ type: "merge_queued", commit: work.head });
        return true;
      case "try_again":
        await sleep(work.request ? MERGE_RETRY_MS : 0);
        return true;
      case "refused":
        this.#noteWait(wait("refused", `it could not be merged: ${answer.why}`).wait);
        return false;
    }
  }

  #tryMerge({ head, base, request }: OpenWork): Promise<MergeAnswer & { readonly commit?: string }> {
    const { context, config } = this.#options;
    const { method } = landingSettingsOf(context.workflow);
    const number = requestNumberOf(context.store.journal.recordOrNew(this.#issue));
    if (request && context.forge && number)
      return context.forge.requests.merge(number, { head, base: base.name, method });
    const message = `${headline(`${this.#issue.identifier}: ${this.#issue.title}`)}\n`;
    return mergeIntoLocalBase(config, { head, base, method, message });
  }
}

/** A head has only one round, so a log is worth one more look. One that cannot be had even then is done without. */
function logOrNull(requests: Requests, check: Check, failedBefore: boolean): Promise<string | null> {
  return requests
    .log(check)
    .catch((error: unknown) => (failedBefore || isPermanentFailure(error) ? null : Promise.reject(error)));
}
