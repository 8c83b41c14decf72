// A repository with one issue's worktree, for tests that call the workspace's functions themselves.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { workspaceAt } from "../../src/machine/ports.ts";
import { openWorkspace } from "../../src/workspace/open.ts";
import { GIT_ENV } from "./forge-server.ts";
import { scratch } from "./scratch.ts";

export const BRANCH = "rostrum/R-1";
export const MAIN = "refs/heads/main";

/** In scripts, `save FILE TEXT` commits one file and `all` commits everything. */
const PRELUDE = `set -e; all() { git add -A; git commit -qm "\${1:-change}"; }
save() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add -f "$1"; git commit -qm "$1"; }\n`;

/** `start` runs before the branch is made, `work` on the branch, and `base` on main afterwards. */
export async function diverged({ start = "", work = "", base = "" } = {}) {
  const [dir, root] = [scratch(), scratch()];
  const env = { ...GIT_ENV, PATH: process.env.PATH };
  const shellIn = (cwd) => (script) =>
    execFileSync("sh", ["-c", PRELUDE + script], { cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  const sh = shellIn(dir);
  sh(`git init -q -b main; echo a > a.txt; echo b > b.txt; ${start || ":"}; all start`);
  const workflowFile = join(dir, "WORKFLOW.md");
  const config = { mode: "worktree", root, workflowDir: dir, workflowFile, base: "main", copy: [], host: null, env };
  const warnings = [];
  const warn = (message) => void warnings.push(message);
  const ref = await openWorkspace(config, { identifier: "R-1", known: null, claim() {}, afterCreate: null, warn });
  const agent = shellIn(ref.path);
  agent(work);
  sh(base);
  const tip = (name = BRANCH) => sh(`git rev-parse ${name}`);
  return {
    config,
    context: { cwd: dir, env },
    dir,
    ref,
    warn,
    warnings,
    sh,
    agent,
    tip,
    base: () => ({ commit: tip("main"), ref: MAIN }),
    workspace: await workspaceAt(config, ref, warn),
    /** Commits to the branch from another checkout, as a push that has been taken in. */
    push: (script) =>
      shellIn(scratch())(
        `git -C "${dir}" worktree add -q --detach "$PWD" ${BRANCH}; ${script}; git update-ref refs/heads/${BRANCH} HEAD; git rev-parse HEAD`,
      )
        .split("\n")
        .at(-1),
  };
}
