// Asks the forge and git how an issue's finished work stands. Beyond a fetch, it changes nothing.
import type { Requests } from "../forges/requests.ts";
import { localHost, workspaceConfigOf } from "../machine/host.ts";
import { type Issue, includesName } from "../model/issue.ts";
import type { Check, Landing, Remark, Review } from "../model/landing.ts";
import type { IssueRecord } from "../model/record.ts";
import type { Env } from "../process/environment.ts";
import { isOutOfRounds, type LandingFacts, landingSettingsOf, type OpenWork, wait } from "../scheduler/landing.ts";
import { requestNumberOf } from "../scheduler/watching.ts";
import { trustedAuthors } from "../trackers/comments.ts";
import { asInReview, isTerminal } from "../workflow/eligibility.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { baseRefOf, FETCHED, isMerged } from "../workspace/base.ts";
import { repositoryOf, type WorkspaceConfig } from "../workspace/config.ts";
import { commitOf, isAncestor } from "../workspace/git-objects.ts";
import { commitsWithSameWork, compareWithBase } from "../workspace/update-branch.ts";
import { type Fetcher, fetcherFor } from "./pull-request.ts";
import type { WorkflowContext } from "./workflow-context.ts";

export interface LandingSources {
  readonly context: WorkflowContext;
  readonly config: WorkspaceConfig;
  readonly fetcher: Fetcher;
}

/** For a command or a request, which shares no fetch with the daemon. */
export function landingSourcesOf(context: WorkflowContext, env: Env): LandingSources {
  const host = localHost(context.store.id, env);
  return { context, config: workspaceConfigOf(context.workflow, host), fetcher: fetcherFor(context, host) };
}

export type LandingRecord = IssueRecord & { readonly landing: Landing };

const CLOSED = { kind: "ended", state: "closed", commit: null } as const;
const NO_CHECKS = { tip: [], mergeBase: [] };

export function readLandingFacts(sources: LandingSources, issue: Issue, record: LandingRecord): Promise<LandingFacts> {
  const { forge, workflow } = sources.context;
  const number = requestNumberOf(record);
  return forge && number !== undefined && workflow.pullRequest
    ? readRequest(sources, forge.requests, number, record)
    : readLocalBranch(sources, issue, record);
}

/** Whether Rostrum may have to do more than note what becomes of the work. */
function mayAct(workflow: Workflow, record: LandingRecord): boolean {
  if (record.standing.kind !== "complete") return isOutOfRounds(record, workflow);
  return workflow.landing !== null || record.landing.accepted !== null;
}

/** What work waits for when Rostrum may not act on it. Only finished work can be accepted. */
function waitForPerson({ standing }: LandingRecord): LandingFacts {
  const means = standing.kind === "complete" ? "accept" : "retry";
  return wait("person", `it waits for a person to merge it or ${means} it`);
}

async function readRequest(
  { context: { workflow }, config, fetcher }: LandingSources,
  requests: Requests,
  number: number,
  record: LandingRecord,
): Promise<LandingFacts> {
  const request = await requests.read(number);
  if (request === undefined || request.state === "closed") return CLOSED;
  if (request.state === "merged") return { kind: "ended", state: "merged", commit: request.mergeCommit };
  const branch = record.workspace?.branch;
  if (!branch || !mayAct(workflow, record)) return waitForPerson(record);

  const { head, draft, queued } = request;
  const [checks, reviews] = await Promise.all([
    requests.checks(head, number),
    requests.reviews(number).then((all) => trustedAmong(all, requests, workflow)),
  ]);
  // Last, so that the base is as fresh as can be when the work is merged.
  const { fetched } = await fetcher(branch);
  if (!fetched || fetched.tips.get(branch) !== head)
    return wait("forge", `the forge has yet to show the latest push to ${branch}`, record.landing.waiting?.in_line);
  const ref = FETCHED + request.base;
  if (fetched.base.ref !== ref) return wait("person", `it now goes to ${request.base}, so Rostrum leaves it to people`);

  const base = { commit: fetched.base.commit, ref, name: request.base };
  const { mergeBase, ...compared } = await compare(config, head, base);
  const local = await commitOf(repositoryOf(config), `refs/heads/${branch}`);
  const isKnown = record.landing.head !== null && compared.sameWork.includes(record.landing.head);
  // After somebody has rewritten the branch on the forge, the commits here are old and not new.
  const isOld = !isKnown && local === record.landing.head;
  const merges = landingSettingsOf(workflow).merge !== "manual" || record.landing.accepted !== null;
  return {
    ...compared,
    unpushed: local !== null && !isOld && !(await isAncestor(repositoryOf(config), local, head)),
    request: { draft, queued, hasQueue: merges && (await requests.hasQueue(base.name)) },
    checks,
    baseChecks: await readBaseChecks(requests, checks, { tip: base.commit, mergeBase, merges }),
    reviews,
  };
}

/** They tell whether the base is to blame for a failure, and whether checks are to be expected at all. */
async function readBaseChecks(
  requests: Requests,
  checks: readonly Check[],
  base: { readonly tip: string; readonly mergeBase: string; readonly merges: boolean },
): Promise<OpenWork["baseChecks"]> {
  const failed = checks.some(({ state }) => state === "failed");
  if (!failed && (checks.length > 0 || !base.merges)) return NO_CHECKS;
  const tip = await requests.checks(base.tip);
  return { tip, mergeBase: !failed || base.mergeBase === base.tip ? tip : await requests.checks(base.mergeBase) };
}

/** Leaves out strangers' words and Rostrum's own, in the threads of trusted reviews too. */
export async function trustedAmong(
  reviews: readonly Review[],
  requests: Pick<Requests, "self" | "mayPush">,
  workflow: Workflow,
): Promise<Review[]> {
  const remarks = reviews.flatMap((review) => [review, ...review.comments.flatMap(({ thread }) => thread)]);
  const authors = remarks.map(({ author }) => author);
  const apps = new Set(remarks.flatMap(({ author, byBot }) => (byBot ? author : [])));
  const isNamedBot = (name: string): boolean =>
    [name, name.replace(/\[bot\]$/, "")].some((each) => includesName(landingSettingsOf(workflow).bots, each));
  const accounts = { self: () => requests.self(), isMember: (name: string) => requests.mayPush(name) };
  // On GitHub, anybody can take an app's name for an account of their own.
  const isGenuine = async (name: string): Promise<boolean> =>
    apps.has(name) || workflow.forge?.kind !== "github" || requests.mayPush(name);
  const people = authors.filter((name) => !isNamedBot(name) && !apps.has(name));
  const trusted = new Set([
    ...(await trustedAuthors(people, accounts, workflow.tracker.allowedAuthors)),
    ...(await trustedAuthors(authors.filter(isNamedBot), { ...accounts, isMember: isGenuine }, null)),
  ]);
  const keep = <T extends Remark>(all: readonly T[]): T[] => all.filter(({ author }) => trusted.has(author));
  return keep(reviews).map((review) => ({
    ...review,
    comments: review.comments.map((comment) => ({ ...comment, thread: keep(comment.thread) })),
  }));
}

async function readLocalBranch(
  { context: { workflow }, config }: LandingSources,
  issue: Issue,
  record: LandingRecord,
): Promise<LandingFacts> {
  const repository = repositoryOf(config);
  const { workspace, landing, changed } = record;
  const ref = workspace ? await baseRefOf(config, workspace) : undefined;
  const [head, commit] = await Promise.all([
    commitOf(repository, `refs/heads/${workspace?.branch}`),
    // `HEAD` may be on the work itself, which a person has checked out to look at.
    ref === undefined && config.base === "HEAD" ? null : commitOf(repository, ref ?? config.base),
  ]);
  // A branch is often deleted once it is merged, and one that has no work left is a part of any base.
  const work = head !== null && changed !== false ? head : (landing.head ?? landing.finished);
  if (work !== null && commit !== null && (await isMerged(repository, work, commit)))
    return { kind: "ended", state: "merged", commit: null };
  const isClosed = isTerminal(asInReview(issue, workflow.tracker), workflow.tracker);
  if (head === null || changed === false || isClosed) return CLOSED;
  if (!mayAct(workflow, record)) return waitForPerson(record);
  if (workflow.pullRequest) return wait("person", "it has no pull request; retry it to have one opened");
  if (commit === null || !ref?.startsWith("refs/heads/"))
    return wait("person", "its base is no local branch, so it waits for a person to merge it");
  const { mergeBase: _, ...compared } = await compare(config, head, {
    commit,
    ref,
    name: ref.slice("refs/heads/".length),
  });
  return { ...compared, unpushed: false, request: null, checks: [], baseChecks: NO_CHECKS, reviews: [] };
}

type Compared = Pick<OpenWork, "kind" | "head" | "base" | "sameWork" | "upToDate" | "conflicts" | "empty">;

async function compare(
  config: WorkspaceConfig,
  head: string,
  base: OpenWork["base"],
): Promise<Compared & { readonly mergeBase: string }> {
  const repository = repositoryOf(config);
  const [compared, sameWork] = await Promise.all([
    compareWithBase(repository, head, base.commit),
    commitsWithSameWork(repository, head, base.commit),
  ]);
  return { kind: "open", head, base, sameWork, ...compared };
}
