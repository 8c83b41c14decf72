import {
  type ConnectOptions,
  connectionTo,
  type ProviderKind,
  type ProviderSettings,
  type Section,
} from "../http/providers.ts";
import type { Requests } from "./requests.ts";

/** Where the code is hosted, and pull requests are opened. Every method rejects with an `ApiError`. */
export interface Forge {
  /** The repository's address in the forge's API. A tracker can tell by it whether its issues are in that repository. */
  readonly repositoryUrl: string;
  readonly requests: Requests;
  remote(): Promise<GitRemote>;
  /**
   * Opens the pull request for `head`, or updates the one that is open. Gives its address.
   * `canceled` ends a wait for the forge to see the branch.
   */
  propose(request: PullRequestProposal, canceled?: AbortSignal): Promise<string>;
}

/** Where to fetch and push, and the variables that let git log in there. No credential is in the address. */
export interface GitRemote {
  readonly url: string;
  readonly env: Readonly<Record<string, string>>;
}

export interface PullRequestProposal {
  readonly issue: IssueReference;
  readonly head: string;
  /** Null for the repository's default branch. */
  readonly base: string | null;
  readonly draft: boolean;
  readonly title: string;
  readonly body: string;
}

/** How a pull request refers to its issue. The issue's tracker decides that. */
export interface IssueReference {
  /** The first line of the pull request's body, such as `Closes #12`. */
  readonly text: string;
  /** The issue's number if it is in the pull request's own repository, and otherwise null. */
  readonly number: number | null;
}

export const FORGE_KINDS = ["github", "gitlab", "gitea"] as const satisfies readonly ProviderKind[];

type ForgeKind = (typeof FORGE_KINDS)[number];

export interface ForgeSettings extends ProviderSettings<ForgeKind> {
  /** `tracker` when the forge's settings are taken from the tracker's. */
  readonly section: Section;
}

export function isForgeKind(kind: string): kind is ForgeKind {
  return FORGE_KINDS.some((known) => known === kind);
}

/** Loads the adapter and reads its variables. It makes no request. */
export async function connectForge(settings: ForgeSettings, options: ConnectOptions): Promise<Forge> {
  const connection = await connectionTo(settings, settings.section, options);
  switch (settings.kind) {
    case "github":
      return (await import("./github/forge.ts")).githubForge(connection, options.env);
    case "gitlab":
      return (await import("./gitlab/forge.ts")).gitlabForge(connection, options.env);
    case "gitea":
      return (await import("./gitea/forge.ts")).giteaForge(connection, options.env);
  }
}
