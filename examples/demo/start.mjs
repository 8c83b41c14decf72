// `npm start`: copies a small repository to a scratch folder, and has the built command work and merge its three issues.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const quoted = (path) => (/^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);

const flags = process.argv.slice(2);
if (flags.some((flag) => flag !== "--codex")) {
  console.error("usage: npm start [-- --codex]");
  process.exit(2);
}
const onCodex = flags.length > 0;

const cli = here("../../dist/cli.js");
const scratch = realpathSync(mkdtempSync(join(tmpdir(), "rostrum-demo-")));
const cwd = join(scratch, "wordsmith");
// These would lead the demo's state and commits out of its folder.
const env = { ...process.env, ROSTRUM_STATE_DIR: undefined, GIT_DIR: undefined, GIT_WORK_TREE: undefined };

function git(...args) {
  execFileSync("git", args, { cwd, env, stdio: "inherit" });
}

function rostrum(...args) {
  console.log(`\n$ rostrum ${args.join(" ")}`);
  return spawnSync(process.execPath, [cli, ...args], { cwd, env, stdio: "inherit" }).status ?? 1;
}

function allAreMerged() {
  const { issues } = JSON.parse(execFileSync(process.execPath, [cli, "status", "--json"], { cwd, env }));
  return issues.every(({ landing }) => landing?.state === "merged");
}

function makeRepository() {
  cpSync(here("repository"), cwd, { recursive: true });
  cpSync(here("issues.json"), join(scratch, "issues.json"));
  if (onCodex) {
    writeFileSync(join(cwd, "agents.toml"), '[worker]\nkind = "codex"\n');
    rmSync(join(cwd, "agent.mjs"));
  }
  const settings = ["user.name=Rostrum", "user.email=rostrum@localhost", "commit.gpgsign=false"];
  git("init", "--quiet", "--initial-branch=main");
  git("add", "--all");
  git(...settings.flatMap((setting) => ["-c", setting]), "commit", "--quiet", "--no-verify", "-m", "Add wordsmith");
}

if (spawnSync("git", ["--version"]).status !== 0) {
  console.error("The demo needs git, which was not found. Install it, then run `npm start` again.");
  rmSync(scratch, { recursive: true });
  process.exit(1);
}

console.log("Rostrum will work three issues of a small example repository, each on a branch, and merge them.");
console.log(
  onCodex
    ? "The agent is your own Codex: it spends tokens, and keeps its sessions in its own folder as usual."
    : "The agent is a small script (kind `command`), not a model, so no account is needed. It really edits the code.\n" +
        "Its first fix of R-3 is wrong on purpose, to show the tests sending work back.\n" +
        "R-1 and R-2 change the same line, so the second of them to be merged has a conflict to resolve.",
);
makeRepository();
if (rostrum("doctor") !== 0) {
  rmSync(scratch, { recursive: true });
  process.exit(1);
}
process.exitCode = rostrum("issue", "import", "../issues.json") || rostrum("run");
console.log("\n$ git log --oneline");
git("--no-pager", "log", "--oneline");
const merged = process.exitCode === 0 && allAreMerged();
if (!merged) process.exitCode ||= 1;

console.log(`
${merged ? "All three are merged, each after `node --test` passed on top of main." : "Not every issue was merged; `rostrum explain ISSUE` says why."}
The repository, its workspaces and Rostrum's state are all in this folder; delete it when you are done:
  ${scratch}

Try next:
  cd ${quoted(cwd)}
  rostrum() { node ${quoted(cli)} "$@"; }
  git show                  # the work that was merged last
  rostrum logs R-3          # what the agent was told, and what it answered
  rostrum serve --port 0    # the daemon, with its dashboard
  rostrum check             # after you misspell something in WORKFLOW.md

In a repository of your own, start with \`rostrum init\`.`);
if (!onCodex) console.log("`npm start -- --codex` runs this demo on Codex.");
