// A team's repository on the scripted GitHub, with its CI, and a daemon that lands issues there.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startGithub } from "./github-server.ts";
import { markdown, project, script } from "./project.ts";

export const WEBHOOK_SECRET = "a secret for the simulation";
export const BOT = "review-bot[bot]";

/**
 * Keeps its prompt under the forge's tip of its branch, and notes each cause that it was given in the issue's own file.
 * A title says whether the work touches the shared list, and whether it starts with a bug.
 */
const AGENT = `
name=$(basename "$PWD"); prompt=$(cat)
pushed=$(git --git-dir "$FORGE" for-each-ref --format='%(objectname)' "refs/heads/rostrum/$name")
printf '%s\\n%s\\n' "$pushed" "$prompt" > "$(mktemp "$OUT/prompt.$name.XXXXXX")"
if [ ! -e "$name" ]; then
  case $prompt in *shared*) echo "$name" >> list;; esac
  case $prompt in *careless*) echo "$name" > "bug-$name";; esac
fi
case $prompt in *CAUSE-unit-*) rm -f bug-*;; esac
grep -v '^[<=>]\\{7\\}' list > list.new; mv list.new list
[ ! -e strict ] || echo strict >> "$name"
{ echo "a turn on $name"; echo "$prompt" | grep -o 'CAUSE-[a-z]*-[0-9a-f]*'; } >> "$name"; true`;

/** The file `strict` on the base breaks older work without a conflict, and only `verify` notices. */
const VERIFY = `{ [ ! -e strict ] || grep -qx strict "$(basename "$PWD")"; } && git rev-parse 'HEAD^{tree}' >> "$OUT/verified"`;

/** The files that turn each check red. */
export const CHECKS = { unit: /^bug-/m, lint: /^broken$/m };

export async function startWorld(merge) {
  const github = await startGithub();
  const { team } = github;
  const { git } = team;

  /** Commits on the forge, as a person's push does. A file that is null is deleted. */
  function push(branch, files) {
    const parent = github.tip(branch);
    const kept = git(["ls-tree", parent])
      .split("\n")
      .filter((entry) => entry && !(entry.split("\t")[1] in files));
    const added = Object.entries(files).flatMap(([path, text]) =>
      text === null ? [] : `100644 blob ${git(["hash-object", "-w", "--stdin"], text)}\t${path}`,
    );
    const tree = git(["mktree"], `${[...kept, ...added].join("\n")}\n`);
    git(["update-ref", `refs/heads/${branch}`, git(["commit-tree", "-p", parent, "-m", "By a person", tree]), parent]);
  }
  const filesOf = (commit) => git(["ls-tree", "--name-only", commit]);
  /** Empty if there is no such file. */
  const read = (commit, path) =>
    filesOf(commit).split("\n").includes(path) ? `${git(["show", `${commit}:${path}`])}\n` : "";

  const checksOn = (commit) => team.results.filter((result) => result.commit === commit);
  function startChecks(commit) {
    if (checksOn(commit).length > 0) return;
    for (const name of Object.keys(CHECKS)) team.check(commit, { name, isJob: true, state: "pending" });
  }
  function finishCheck(check) {
    const failed = CHECKS[check.name].test(filesOf(check.commit));
    const log = `\u001b[31mCAUSE-${check.name}-${check.commit}\u001b[0m`;
    Object.assign(check, failed ? { state: "failed", log } : { state: "passed" });
  }

  push("main", { list: "first\n" });
  startChecks(github.tip("main"));
  const where = project({}, { git: false, env: { ...github.env, FORGE: github.gitDir(), WEBHOOK_SECRET } });
  where.git("clone", "-q", github.gitDir(), ".");
  where.git("remote", "set-url", "origin", github.cloneUrl);
  const settings = {
    tracker: { ...github.tracker, transitions: { success: "in-review" } },
    polling: { interval_ms: 150 },
    agent: { max_retry_backoff_ms: 200 },
    budget: { max_attempts: 100 },
    server: { webhook_secret: "$WEBHOOK_SECRET" },
    agents: { worker: script(AGENT) },
    pull_request: true,
    verify: VERIFY,
    landing: { merge, bots: [BOT], max_rounds: 5 },
  };
  where.write({ "WORKFLOW.md": markdown(settings) });

  return {
    ...{ github, team, where, merge, push, filesOf, read, checksOn, startChecks, finishCheck },
    nameOf: (pull) => pull.head.replace("rostrum/", ""),
    /** Every prompt so far. `pushed` is the commit that the forge had of the issue's branch then, if any. */
    prompts: () =>
      readdirSync(where.out)
        .filter((file) => file.startsWith("prompt."))
        .map((file) => {
          const [pushed, ...lines] = readFileSync(join(where.out, file), "utf8").split("\n");
          return { name: file.split(".")[1], pushed, text: lines.join("\n") };
        }),
    /** What happened, for the oracle: the commits that people accepted, and the merges that Rostrum made. */
    accepted: [],
    merges: [],
  };
}
