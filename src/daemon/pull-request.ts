import { bodyWith } from "../forges/pull-requests.ts";
import type { RequestState } from "../forges/requests.ts";
import { isPermanentFailure } from "../http/errors.ts";
import { type Host, workspaceConfigOf } from "../machine/host.ts";
import { inBatches, unlessAborted } from "../model/async.ts";
import { messageOf } from "../model/error.ts";
import type { Emit } from "../model/event.ts";
import { digest } from "../model/fingerprint.ts";
import type { Issue } from "../model/issue.ts";
import type { IssueRecord, WorkspaceRef } from "../model/record.ts";
import { headline } from "../model/text.ts";
import type { OpenWork } from "../scheduler/landing.ts";
import { requestNumberOf } from "../scheduler/watching.ts";
import { isMerged } from "../workspace/base.ts";
import { repositoryOf, type WorkspaceConfig } from "../workspace/config.ts";
import { hasWork } from "../workspace/diff.ts";
import { renameBranch } from "../workspace/owners.ts";
import { type FetchedBase, fetchLatest } from "../workspace/refresh-branch.ts";
import { mergeRemoteCommits, pushBranch } from "../workspace/remote.ts";
import { descriptionOf, replyOf } from "./request-text.ts";
import type { WorkflowContext } from "./workflow-context.ts";

interface Delivery {
  readonly context: WorkflowContext;
  readonly issue: Issue;
  readonly fetcher: Fetcher;
  readonly emit: Emit;
  readonly canceled: AbortSignal;
}

/** Pushes the issue's branch and opens or updates its pull request. Doing it twice does no harm. False if it has not. */
export async function publishPullRequest(
  { context, issue, fetcher, emit, canceled }: Delivery,
  config: WorkspaceConfig,
  record: IssueRecord,
  finished: string | null,
): Promise<boolean> {
  const { workflow, tracker, forge } = context;
  const { pullRequest } = workflow;
  const { workspace } = record;
  if (pullRequest === null || forge === null || !workspace?.branch) return false;
  let { branch } = workspace;
  const warn = (message: string): void => emit({ type: "warning", message });
  const number = record.landing?.round ? requestNumberOf(record) : undefined;
  /** People may merge or close the request of a round at any moment. */
  const readState = async (): Promise<RequestState["state"]> => {
    if (number === undefined) return "open";
    const { state = "closed", head } = (await forge.requests.read(number)) ?? {};
    if (state !== "open" && head !== finished)
      warn(`the pull request was ${state} during the round, so the round's work stays on ${branch}`);
    return state;
  };
  const state = await readState();
  if (state === "merged") return false;
  const { fetched, namesTaken } = await unlessAborted(fetcher(branch), canceled);
  if (fetched === null || (state === "closed" && !fetched.tips.has(branch))) return false;

  const isOurs = await mergeRemoteCommits(config, workspace, branch, fetched, warn);
  if ((await hasWork(config, workspace)) === false) {
    // Work that has been undone must still be pushed, or its open request would go on showing it.
    const pushed = isOurs ? fetched.tips.get(branch) : undefined;
    if (pushed === undefined || (await isMerged(repositoryOf(config), pushed, fetched.base.commit))) {
      warn(`no pull request was opened, since ${branch} changes nothing`);
      return false;
    }
  }
  if (!isOurs) {
    const claim = (renamed: WorkspaceRef): void => emit({ type: "workspace_claimed", workspace: renamed });
    branch = await renameBranch(config, { ...workspace, branch }, namesTaken, claim);
    warn(`somebody else has pushed a branch ${workspace.branch}, so this one is now ${branch}`);
  }
  await pushBranch(config, branch, fetched, canceled);
  // The request stays closed. Its causes have had their round, so whoever reopens it must find that round's work.
  if (state === "closed") return true;
  const [reference, body] = [tracker.referenceTo(issue, forge), descriptionOf(workflow, record, finished)];
  if (number !== undefined && isOurs) {
    // `propose` would reopen a request that was closed during the push, and follow a merged one with another.
    if ((await readState()) === "open") await forge.requests.describe(number, bodyWith(reference, body));
    return true;
  }
  const proposal = { ...pullRequest, issue: reference, head: branch, title: headline(issue.title), body };
  emit({ type: "pull_request_opened", url: await forge.propose(proposal, canceled) });
  return true;
}

/** Posts the reply that reviews are owed, and rewrites the description if what it says has changed. */
export async function keepRequestCurrent(
  { workflow, tracker, forge, store }: WorkflowContext,
  issue: Issue,
  work: OpenWork,
  emit: Emit,
): Promise<void> {
  const record = store.journal.recordOrNew(issue);
  const [{ landing }, number] = [record, requestNumberOf(record)];
  if (!forge || !landing || number === undefined) return;
  const { requests } = forge;
  /** False if the write is left for the next look. A failure that may last must not keep the work from landing. */
  async function attempt(what: string, write: () => Promise<void>): Promise<boolean> {
    try {
      await write();
      return true;
    } catch (error) {
      if (!isPermanentFailure(error)) throw error;
      // An answer that cannot be read, such as a proxy's login page, is no refusal.
      const isRefused = error.code !== "tracker_response";
      const next = isRefused ? "not tried again" : "tried again later";
      emit({ type: "warning", message: `could not ${what}: ${messageOf(error)}; it is ${next}` });
      return isRefused;
    }
  }

  if (landing.reply_to.length > 0) {
    const reviewed = work.reviews.flatMap(({ id, commit }) => (landing.reply_to.includes(id) ? commit : []));
    const { text, mark } = replyOf(workflow, record, reviewed);
    const isSettled = await attempt("reply to the review", async () => {
      const [self, comments] = await Promise.all([requests.self(), requests.comments(number)]);
      if (!comments.some((comment) => comment.author === self && comment.text.includes(mark)))
        await requests.comment(number, text);
    });
    if (isSettled) emit({ type: "reviews_answered" });
  }

  const description = descriptionOf(workflow, record, landing.finished, work);
  const described = digest(description);
  if (described === landing.described) return;
  const isAsPublished = landing.described === null && work.head === landing.finished;
  const body = bodyWith(tracker.referenceTo(issue, forge), description);
  if (isAsPublished || (await attempt("bring the description up to date", () => requests.describe(number, body))))
    emit({ type: "request_described", digest: described });
}

/** Fetches the base, and an issue's branch if it has one. Fetches that fall due together are one fetch. */
export type Fetcher = (branch: string | null) => Promise<FetchedBase>;

export function fetcherFor({ workflow, forge }: WorkflowContext, host: Host): Fetcher {
  const { pullRequest, workspace } = workflow;
  return inBatches(async (branches: (string | null)[]) => {
    const upstream = pullRequest && forge ? { remote: await forge.remote(), base: pullRequest.base } : null;
    const named = branches.filter((branch) => branch !== null);
    return fetchLatest(
      workspaceConfigOf(workflow, host),
      { baseDeclared: workspace.baseDeclared, forge: upstream },
      named,
    );
  });
}
