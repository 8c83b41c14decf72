// What `doctor` checks of a workflow with `landing`.
import type { Forge } from "../forges/forge.ts";
import { RostrumError } from "../model/error.ts";
import { git } from "../process/git.ts";
import { type LandingSettings, verifyOf, type Workflow } from "../workflow/workflow.ts";
import { localBase, remoteBase } from "../workspace/base.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { withForgeLogin } from "../workspace/remote.ts";

const LISTING_TIMEOUT_MS = 30_000;

const WHEN_MERGED: Readonly<Record<LandingSettings["merge"], string>> = {
  manual: "on `rostrum accept`",
  approved: "once it is approved",
  green: "once it is green",
};

export async function checkLocalLanding(landing: LandingSettings, config: WorkspaceConfig): Promise<string> {
  const ref = (await remoteBase(config)) ? undefined : (await localBase(config)).ref;
  if (!ref?.startsWith("refs/heads/")) {
    const fault =
      config.base === "HEAD"
        ? "no branch is checked out; check one out, or name one in `workspace.base`"
        : `\`${config.base}\` is not one; name one in \`workspace.base\``;
    throw new RostrumError("invalid_workspace_base", `work is merged into a local branch, and ${fault}`);
  }
  return describe(landing, ref.slice("refs/heads/".length), []);
}

export async function checkForgeLanding(
  { pullRequest, steps }: Workflow,
  landing: LandingSettings,
  forge: Forge,
  config: WorkspaceConfig,
): Promise<string> {
  const base = pullRequest?.base ?? null;
  const merges = landing.merge !== "manual";
  const missing = await forge.requests.missingRights(base, merges);
  if (missing.length > 0) {
    throw new RostrumError("missing_rights", missing.map((right) => `the token must be able to ${right}`).join("\n"));
  }

  const name = base ?? "the forge's default branch";
  const warnings: string[] = [];
  if (merges && pullRequest?.draft) {
    warnings.push("requests are opened as drafts, and none is merged until a person marks it ready");
  }
  if (landing.merge === "green" && verifyOf({ steps }) === undefined) {
    const checks = await forge.requests.checks(await tipOf(forge, config, base));
    if (checks.length === 0) {
      warnings.push(
        `${name} has no checks and the workflow has no \`verify\`, so nothing is green unless checks run on requests; add either`,
      );
    }
  }
  return describe(landing, name, warnings);
}

/** Asks without fetching, since `doctor` changes nothing. */
async function tipOf(forge: Forge, config: WorkspaceConfig, branch: string | null): Promise<string> {
  const remote = await forge.remote();
  const ref = branch === null ? "HEAD" : `refs/heads/${branch}`;
  const exec = { ...withForgeLogin(config, remote), signal: AbortSignal.timeout(LISTING_TIMEOUT_MS) };
  const listing = await git(exec, ["ls-remote", "--", remote.url, ref]);
  const [tip] =
    listing
      .split("\n")
      .find((line) => line.endsWith(`\t${ref}`))
      ?.split("\t") ?? [];
  if (tip !== undefined) return tip;
  const fault =
    branch === null ? "default branch; push one" : `branch ${branch}; push it, or correct \`pull_request.base\``;
  throw new RostrumError("invalid_workspace_base", `${remote.url} has no ${fault}`);
}

function describe({ merge, step, reactTo }: LandingSettings, base: string, warnings: readonly string[]): string {
  const noAgent = step === null && reactTo.length > 0;
  return [
    `work is merged into ${base} ${WHEN_MERGED[merge]}`,
    ...warnings,
    ...(noAgent ? ["the workflow has no prompt step, so no agent can mend a failed check or a conflict"] : []),
  ].join("\nwarning: ");
}
