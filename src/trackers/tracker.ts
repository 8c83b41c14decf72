import type { Forge, IssueReference } from "../forges/forge.ts";
import type { Connection, ProviderKind } from "../http/providers.ts";
import { type ConnectOptions, connectionTo } from "../http/providers.ts";
import type { Issue } from "../model/issue.ts";
import type { Tool } from "../model/tool.ts";
import type { TrackerSettings } from "./settings.ts";

/** Where issues come from. A failed request rejects with an `ApiError`; no read gives a partial list. */
export interface Tracker {
  /** An empty list gives no issues, without a request. A malformed record is left out, with a warning. */
  inStates(states: readonly string[]): Promise<Issue[]>;
  /** An issue that is gone is left out. A malformed record fails the call, so that it is not taken for gone. */
  byIds(ids: readonly string[]): Promise<Issue[]>;
  /** The issue that a person means by this identifier, in any state. */
  find(identifier: string): Promise<Issue | undefined>;
  /**
   * Moves the issue, or labels it where the tracker has no such state. Doing it twice does no harm.
   * A state that does not exist is a `ProviderConfigError`.
   */
  transition(issue: Issue, state: string): Promise<void>;
  comment(issue: Issue, text: string): Promise<void>;
  /** What trusted people wrote on the issue, the oldest first. Rostrum's own comments are never among them. */
  trustedComments(issue: Issue): Promise<IssueComment[]>;
  /** The tracker's own tools for an agent that works on `issue`. */
  tools(issue: Issue): Tool[];
  /** How a pull request on `forge` refers to the issue. */
  referenceTo(issue: Issue, forge: Forge): IssueReference;
  /** Absent where Rostrum cannot create issues. */
  readonly creator?: IssueCreator;
}

export interface NewIssue {
  readonly title: string;
  readonly body: string;
  readonly labels: readonly string[];
}

export interface IssueCreator {
  /** Creates an issue that is ready for work. `key` is unique and cannot be guessed. */
  create(issue: NewIssue, key: string): Promise<Issue>;
  /** The issue, in any state, that was created with this key at some time after `since`. */
  find(key: string, since: number): Promise<Issue | undefined>;
}

export interface IssueComment {
  /** Stays the same when the comment is edited. It says nothing of order. */
  readonly id: string;
  /** The same kind of name as an issue's `author`. */
  readonly author: string;
  /** Plain text or Markdown. */
  readonly text: string;
}

/** What a tracker's adapter is built from. */
export interface TrackerConnection<Kind extends ProviderKind> extends Connection<Kind> {
  readonly settings: TrackerSettings;
  warn(message: string): void;
}

/** The reference to an issue that is not in the pull request's repository. It closes nothing. */
export function linkToIssue({ identifier, url }: Issue): IssueReference {
  return { text: `Issue: ${identifier}${url === null ? "" : ` (${url})`}`, number: null };
}

/** Loads the adapter and reads its variables. It makes no request. */
export async function connectTracker(
  settings: TrackerSettings,
  options: ConnectOptions & { warn(message: string): void },
): Promise<Tracker> {
  const connection = { ...(await connectionTo(settings, "tracker", options)), settings, warn: options.warn };
  switch (settings.kind) {
    case "linear":
      return new (await import("./linear.ts")).LinearTracker(connection);
    case "github":
      return (await import("./github.ts")).githubTracker(connection);
    case "gitlab":
      return (await import("./gitlab.ts")).gitlabTracker(connection);
    case "gitea":
      return (await import("./gitea.ts")).giteaTracker(connection);
    case "jira":
      return new (await import("./jira.ts")).JiraTracker(connection);
    case "asana":
      return new (await import("./asana.ts")).AsanaTracker(connection);
    case "local":
      throw new Error("the local tracker is opened with its store, not connected");
  }
}
