// Decides, from what git reports of a worktree, whether to commit, send the work back or park the issue. Pure.
import { listed } from "../model/text.ts";
import type { Delta } from "./git-objects.ts";

/** Where a worktree's `HEAD` and its branch stand. */
export interface Checkout {
  readonly path: string;
  readonly branch: string;
  readonly tip: string;
  /** `ahead`: on another branch or detached, with all of the branch's commits. `away`: without them. */
  readonly head: "on_branch" | "ahead" | "away";
  /** The git command that was begun and not finished, such as `merge`. */
  readonly operation: string | null;
  readonly unmerged: readonly string[];
  /** Whether any tracked or untracked file differs from `HEAD`, leftovers aside. */
  readonly dirty: boolean;
  /** A step's work has begun and is not committed, so all this is the agent's doing and not a person's. */
  readonly stepOpen: boolean;
  /** The agent cannot write git's folders, so what takes a git command is for a person. */
  readonly sandboxed?: boolean;
}

export type Refusal = { readonly kind: "send_back" | "park"; readonly reason: string };

export type CheckoutDecision =
  | Refusal
  /** `attach` moves the branch to `HEAD`. `switch` checks the branch out. `leave` lets the agent finish what it began. */
  | { readonly kind: "sound" | "attach" | "switch" | "leave" };

/** `moment` says what comes next: an agent's turn, a commit, or nothing since the run is over. */
export function decideCheckout(checkout: Checkout, moment: "turn" | "commit" | "end"): CheckoutDecision {
  const { path, branch, head, operation, unmerged, dirty, stepOpen, sandboxed } = checkout;
  const refuse = (problem: string, remedy: string): Refusal =>
    moment === "commit" && !sandboxed
      ? { kind: "send_back", reason: `${problem}; ${remedy}` }
      : { kind: "park", reason: `in the workspace ${path}, ${problem}; ${remedy}` };

  if (operation !== null || unmerged.length > 0) {
    if (moment === "turn" && stepOpen) return { kind: "leave" };
    const conflicts = `unresolved conflicts in ${listed(unmerged)}`;
    if (operation === null) return refuse(`there are ${conflicts}`, "resolve them, and `git add` the files");
    const problem = `a \`git ${operation}\` is unfinished${unmerged.length > 0 ? `, with ${conflicts}` : ""}`;
    if (operation === "bisect") return refuse(problem, "end it with `git bisect reset`");
    return refuse(
      problem,
      `finish it with \`git ${operation} --continue\`, or undo it with \`git ${operation} --abort\``,
    );
  }
  if (head !== "away") return { kind: head === "ahead" ? "attach" : "sound" };
  if (moment === "turn" && !dirty) return { kind: "switch" };
  return refuse(`the worktree has left ${branch}`, `run \`git switch ${branch}\`, and bring the work there`);
}

export interface LogEntry {
  readonly commit: string;
  readonly message: string;
}

/** Those of a worktree's `HEAD` and of its branch, each the newest first. */
export interface Reflogs {
  readonly headLog: readonly LogEntry[];
  readonly branchLog: readonly LogEntry[];
}

/** What had happened to a branch in an earlier worktree, which went before the commits were accepted. */
export interface Inherited extends Pick<History, "since" | "madeHere"> {
  /** Other people's commits among them, the newest first. */
  readonly theirs: readonly string[];
}

/** What has happened to a worktree's branch since it was last found sound. */
export interface History {
  /** The commit that it was at then. */
  readonly since: string;
  /** Moves of the branch that the worktree's files did not follow, oldest first. */
  readonly outsideMoves: readonly Delta[];
  /** The commits that were made in the worktree. */
  readonly madeHere: readonly string[];
  /** Those of them that `HEAD` was then taken away from. */
  readonly leftBehind: readonly string[];
  readonly inherited: Inherited | null;
}

/** The reflog's message for a commit of Rostrum's, which is made only when all is sound. */
export const OWN_COMMIT = "rostrum: commit";
/** The same for when Rostrum moves the branch to where `HEAD` has gone. */
export const FOLLOWED_HEAD = "rostrum: follow HEAD";

/** The reflog's messages for a new commit. */
const MAKES_COMMIT =
  /^((commit|cherry-pick|revert|am)\b|(merge|pull).*: Merge made|(rebase|pull)[^:]*\((?!start|finish|abort))/;
/** Those for the other ways in which the files arrive at a commit. A merge that failed is noted too, and is not one. */
const MOVES_FILES = /^((merge|pull).*: [Ff]ast-forward|(rebase|pull).*\((start|finish)\))/;

/**
 * Whether a move of the branch was made with the worktree's files, going by the entries in the reflog of its `HEAD`. To
 * be there is not enough: `git update-ref` and `git fetch` write to it too, if they are run in the worktree.
 */
function isMoveFromHere({ commit, message }: LogEntry, here: readonly LogEntry[]): boolean {
  if (message === FOLLOWED_HEAD) return true;
  return here.some(
    (entry) =>
      entry.commit === commit &&
      (MAKES_COMMIT.test(entry.message) ||
        MOVES_FILES.test(entry.message) ||
        (entry.message === message && /^(reset|branch):/.test(message))),
  );
}

export function readHistory(
  { headLog, branchLog, tip }: Reflogs & { readonly tip: string },
  sound: { readonly commit: string; readonly headLog: number; readonly branchLog: number } | null,
  inherited: Inherited | null = null,
): History {
  const noted = sound?.commit ?? headLog[0]?.commit ?? tip;
  const entriesSince = (log: readonly LogEntry[], length = 0): LogEntry[] => {
    // Git expires old entries, and the length is then no guide.
    const counted = log.length - length;
    const count = log[counted]?.commit === noted ? counted : log.findIndex(({ commit }) => commit === noted);
    return log.slice(0, Math.max(0, count)).reverse();
  };
  const recent = entriesSince(headLog, sound?.headLog);
  // A crash can come between a commit and the note of it.
  const own = recent.findLastIndex(({ message }) => message === OWN_COMMIT);
  const since = recent[own]?.commit ?? noted;
  const here = recent.slice(own + 1);
  const onBranch = entriesSince(branchLog, sound?.branchLog);

  const outsideMoves: Delta[] = [];
  let previous = since;
  for (const { commit, message } of onBranch.slice(
    onBranch.findLastIndex((entry) => entry.message === OWN_COMMIT) + 1,
  )) {
    const fromHere = isMoveFromHere({ commit, message }, here);
    const from = !fromHere && outsideMoves.at(-1)?.to === previous ? outsideMoves.pop()?.from : undefined;
    if (!fromHere) outsideMoves.push({ from: from ?? previous, to: commit });
    previous = commit;
  }
  // Not every program that moves a branch writes its reflog, and people expire them.
  const last = headLog[0]?.commit ?? noted;
  if (last !== tip && outsideMoves.at(-1)?.to !== tip) outsideMoves.push({ from: last, to: tip });

  const isCommit = ({ message }: LogEntry): boolean => MAKES_COMMIT.test(message);
  const leaves = (entry: LogEntry, index: number): boolean =>
    isCommit(entry) && here[index + 1]?.message.startsWith("checkout:") === true;
  return {
    since: inherited?.since ?? since,
    inherited,
    outsideMoves: outsideMoves.filter(({ from, to }) => from !== to),
    madeHere: [...(inherited?.madeHere ?? []), ...here.filter(isCommit).map(({ commit }) => commit)],
    leftBehind: here.filter(leaves).map(({ commit }) => commit),
  };
}

/** What a step's work holds that must not simply be committed. */
export interface WorkProblems {
  readonly branch: string;
  readonly path: string;
  readonly sandboxed?: Checkout["sandboxed"];
  readonly withMarkers: readonly string[];
  readonly innerRepositories: readonly string[];
  readonly editedSubmodules: readonly string[];
  readonly unpublishedSubmodules: readonly string[];
  /** The files that came from somebody else's stash entry. */
  readonly fromStash: readonly string[];
  /** The leftovers and the stash's files that the agent's own commits hold. */
  readonly wronglyCommitted: readonly string[];
  /** Whether those commits can be undone without touching a merge or anybody else's commit. */
  readonly canUndoCommits: boolean;
  /** The earlier tips that the branch no longer reaches, and whether the work still has all the changes of each. */
  readonly dropped: readonly { readonly commit: string; readonly changesRemain: boolean }[];
}

/** Why the work cannot be committed, or undefined if it can. */
export function decideWork(problems: WorkProblems): Refusal | undefined {
  const { branch, path, dropped, sandboxed } = problems;
  const about = (names: readonly string[], text: (list: string) => string): string[] =>
    names.length > 0 ? [text(listed(names))] : [];

  // An agent could only undo these, and the work would be gone.
  const forPerson = [
    ...about(problems.editedSubmodules, (list) => `files were changed in the submodule ${list}`),
    ...about(problems.unpublishedSubmodules, (list) => `the submodule ${list} is at a commit that its remote lacks`),
  ];
  if (forPerson.length > 0) {
    const remedy = "commit and push that work from inside the submodule, or undo it";
    return {
      kind: "park",
      reason: `${branch} cannot hold the work in ${path}: ${forPerson.join(", and ")}; ${remedy}`,
    };
  }

  const forAgent = [
    ...about(
      problems.withMarkers,
      (list) =>
        `there are conflict markers in ${list}; resolve each conflict, or set the attribute \`conflict-marker-size\` for a file that is meant to hold them`,
    ),
    ...about(
      problems.innerRepositories,
      (list) =>
        `${list} is a git repository of its own, whose files ${branch} cannot hold; delete its \`.git\`${sandboxed ? "" : " and `git rm --cached` it"}, or have git ignore it`,
    ),
    ...about(
      problems.fromStash,
      (list) =>
        `changes to ${list} come from somebody else's entry in the shared stash; undo them, and do not use \`git stash\``,
    ),
  ];
  const needingGit = [
    ...about(
      problems.canUndoCommits ? [] : problems.wronglyCommitted,
      (list) => `this step's commits hold ${list}, which must stay off the branch; make them again without`,
    ),
    ...dropped
      .filter(({ changesRemain }) => !changesRemain)
      .map(
        ({ commit }) =>
          `${branch} has lost the commit ${commit}; run \`git merge ${commit}\`, and change earlier work only by new commits`,
      ),
  ];
  if (sandboxed && needingGit.length > 0)
    return { kind: "park", reason: `in the workspace ${path}, ${needingGit.join("\n")}` };
  const reason = [...forAgent, ...needingGit].join("\n");
  return reason === "" ? undefined : { kind: "send_back", reason };
}

/** How an issue's branch here stands to the one on the forge. */
export interface Divergence {
  readonly localHasRemote: boolean;
  readonly remoteHasLocal: boolean;
  /** Of the commit that both last had; null if Rostrum knows of none. */
  readonly shared: { readonly isLocalTip: boolean; readonly inLocal: boolean; readonly inRemote: boolean } | null;
  /** Whether the two have any of the work's commits in common. */
  readonly related: boolean;
}

/**
 * - `none`: a push would do, or there is nothing to push.
 * - `take`: the forge's branch replaces this one.
 * - `foreign`: the forge's branch only has the same name.
 */
export function decideRemote(
  divergence: Divergence,
): "none" | "take" | "merge" | "foreign" | "rewritten_here" | "rewritten_there" {
  const { localHasRemote, remoteHasLocal, shared, related } = divergence;
  if (localHasRemote && remoteHasLocal) return "none";
  if (shared?.inLocal && !shared.inRemote) return shared.isLocalTip ? "take" : "rewritten_there";
  if (shared?.inRemote && !shared.inLocal) return "rewritten_here";
  if (localHasRemote) return "none";
  if (shared === null && !related) return "foreign";
  if (remoteHasLocal) return "take";
  return shared === null || shared.inRemote ? "merge" : "rewritten_there";
}
