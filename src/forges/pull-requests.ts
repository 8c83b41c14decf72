import { clip } from "../model/text.ts";
import type { IssueReference, PullRequestProposal } from "./forge.ts";

/** The shortest limits among the forges: GitLab's and Gitea's on a title with a draft's prefix, GitHub's on a body. */
const TITLE_CHARACTERS = 245;
const BODY_CHARACTERS = 65_000;

/** The calls that `propose` needs, which each forge spells in its own way. */
export interface PullRequestApi {
  defaultBranch(): Promise<string>;
  /** The pull requests from this branch of the repository itself, never a fork's, the newest first. */
  listFrom(branch: string, issueNumber: number | null): Promise<PullRequest[]>;
  /** The branch's last commit. */
  tip(branch: string): Promise<string>;
  /** Gives the address of the new pull request. */
  open(
    pull: PullRequestText & { readonly head: string; readonly base: string; readonly draft: boolean },
  ): Promise<string>;
  /** Also reopens one that was closed. Whether it is a draft stays as people left it. */
  update(pull: PullRequest, text: PullRequestText): Promise<void>;
  /** Whether this failure of `update` means that the closed pull request can never be reopened. */
  refusesReopening?(error: unknown): boolean;
}

interface PullRequestText {
  readonly title: string;
  readonly body: string;
}

export interface PullRequest {
  readonly number: number;
  readonly url: string;
  readonly state: "open" | "closed" | "merged";
  readonly draft: boolean;
  /** The last commit that it holds. */
  readonly tip: string | null;
}

/** The reference comes first, where neither a cut nor an unclosed code fence can swallow it. */
export function bodyWith(issue: IssueReference, description: string): string {
  return clip(`${issue.text}\n\n${description}`, BODY_CHARACTERS);
}

/** It asks the forge what is already open, so that a crash at any point cannot lead to a second pull request. */
export async function propose(pulls: PullRequestApi, request: PullRequestProposal): Promise<string> {
  const { issue, head, draft } = request;
  const text = {
    title: clip(request.title.replace(/\s+/g, " ").trim(), TITLE_CHARACTERS),
    body: bodyWith(issue, request.body),
  };
  const earlier = await pulls.listFrom(head, issue.number);
  const current = earlier.find((pull) => pull.state === "open") ?? earlier[0];
  if (current?.state === "merged") {
    // A merged request cannot take more commits, so only work done since then needs another.
    if (current.tip === (await pulls.tip(head))) return current.url;
  } else if (current !== undefined) {
    try {
      await pulls.update(current, text);
      return current.url;
    } catch (error) {
      if (current.state === "open" || !pulls.refusesReopening?.(error)) throw error;
    }
  }
  const base = request.base ?? (await pulls.defaultBranch());
  try {
    return await pulls.open({ ...text, head, base, draft });
  } catch (error) {
    // It may be open all the same: the answer was lost, or another host was quicker.
    const opened = (await pulls.listFrom(head, issue.number)).find((pull) => pull.state === "open");
    if (opened === undefined) throw error;
    return opened.url;
  }
}
