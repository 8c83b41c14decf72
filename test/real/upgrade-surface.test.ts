// A workflow and a script that were written for the first release get the same from today's version.
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startModelServer } from "../support/model-server.ts";
import { markdown, project, script } from "../support/project.ts";
import { useFirstRelease } from "../support/release.ts";

const install = useFirstRelease();

const HOOKS = ["after_create", "before_run", "message_submit", "turn_end", "after_run", "parked", "before_remove"];
const ROUTES = ["board", "spend", "workflow", "v1/state", "v1/R-9"].concat(
  ["", "/diff", "/events", "/timeline"].flatMap((part) => [`v1/R-1${part}`, `issues/R-2${part}`]),
);

// The steps, variables and agents bear names that later became keys, and one command looks outside its workspace.
const WORKFLOWS = {
  steps: {
    vars: { landing: "soft", sandbox: true, status: "mine" },
    steps: [
      { forge: { prompt: "Fix {{ issue.title }}, {{ landing }}. {{ issue.description }}" } },
      {
        landing: {
          when: "sandbox",
          run: 'ls "$HOME/.." && echo {{status}} && test {{task_id}} != R-2',
          on_reject: "forge",
          max_rounds: 2,
        },
      },
      { feedback: { skill: "sandbox", on_reject: "forge" } },
      { schedules: { when: "issue.number == 3", approve: true, run: "echo Shipped" } },
    ],
  },
  plan: { engine: "plan", verify: "test {{task_id}} != R-2" },
  "bare react": { tracker: { kind: "local", transitions: { success: null } }, budget: { max_idle_turns: 2 } },
};

const COMMANDS = [
  "check --strict",
  "issue create --title First --body Words --label bug --priority 2",
  "issue create --title Second",
  "issue create --title Third",
  "preview --issue R-1",
  "run --dry-run",
  "explain R-1",
  "run R-1",
  "run R-2",
  "run R-3",
  "approve R-3",
  "issue comment R-1 Shorter",
  "reject R-1 --notes Again",
  "say R-1 Hello",
  "run",
  "stop R-1",
  "status",
  "status R-1",
  "explain R-2",
  "diff R-1",
  "issue edit R-3 --label late",
  "issue show R-2",
  "issue list",
  "hooks list",
  "hooks run parked",
  "retry R-9",
  "run --unknown",
];

/** The paths in a JSON value, and each again with its type unless it is null. */
function shapeOf(value, path = "") {
  if (value === null) return [path];
  if (typeof value !== "object") return [path, `${path}: ${typeof value}`];
  // A card is the same in every lane, and an agent's state is keyed by the ids of its sessions.
  const isList = Array.isArray(value) || /\.lanes$|\.state\.totals$/.test(path);
  const parts = Object.entries(value).flatMap(([key, inner]) =>
    shapeOf(inner, isList ? `${path}[]` : `${path}.${key}`),
  );
  return [path, ...parts];
}

/** Uses the workflow as a team would, and gives all that agents, hooks and scripts have seen. */
async function use(settings, cli) {
  const model = await startModelServer(({ structured, results, prompts }) => {
    if (structured) return { verdict: { decision: "accept", notes: "Good." } };
    const works = results.length === 0 && prompts.length < 3 && !/plan/i.test(prompts.at(-1).slice(-300));
    return works ? { shell: "echo more >> work.txt" } : { reply: "Done." };
  });
  const { claude, codex } = fakeAgents(model).tables;
  const workflow = {
    tracker: { kind: "local" },
    workspace: { mode: "worktree" },
    agent: { max_concurrent_agents: 1 },
    agents: { worker: codex, reviewer: claude, landing: script("true") },
    hooks: Object.fromEntries(HOOKS.map((event) => [event, `cat >> "$OUT/${event}"`])),
    ...settings,
  };
  const files = { "WORKFLOW.md": markdown(workflow, settings.steps && ""), "skills/sandbox.md": "Judge it." };
  const where = project(files, { cli });
  const [codes, answers] = [{}, {}];
  for (const command of COMMANDS) {
    const { code, stdout } = await where.rostrum(...command.split(" "), "--json");
    [codes[command], answers[command]] = [code, JSON.parse(stdout || "null")];
  }
  const daemon = await where.serve("--port", "0");
  const [origin] = /http:\/\/127\.0\.0\.1:\d+/.exec(daemon.stdout + daemon.stderr);
  for (const route of ROUTES) {
    const answer = await fetch(`${origin}/api/${route}`);
    [codes[route], answers[route]] = [answer.status, await answer.json()];
  }
  const metrics = (await (await fetch(`${origin}/metrics`)).text()).match(/^# TYPE rostrum_.*/gm);
  codes.serve = (await daemon.kill()).code;
  const payloads = readdirSync(where.out).map((event) => [
    event,
    where.trace(event).trim().split("\n").map(JSON.parse),
  ]);
  return {
    same: {
      codes,
      // What a reviewer is told around the user's skill is Rostrum's own text, which may change.
      prompts: model.requests.map(({ prompt, structured }) => (structured ? "a verdict" : prompt)),
      hooksFired: payloads.map(([event, all]) => `${event} ${all.length}`),
      standings: answers.status.issues.map(({ issue, state, standing, usage }) => ({ issue, state, standing, usage })),
      branches: where.git("for-each-ref", "--format=%(refname) %(subject)", "refs/heads"),
    },
    shape: new Set([...shapeOf({ ...answers, ...Object.fromEntries(payloads) }), ...metrics]),
  };
}

test.for(Object.keys(WORKFLOWS))(
  "%s: the same turns, prompts, hooks and exit codes, and no field has gone",
  async (name) => {
    const [before, now] = await Promise.all([use(WORKFLOWS[name], install().cli), use(WORKFLOWS[name])]);
    expect(before.same.codes).toMatchObject({ "check --strict": 0, "run R-1": 0, "v1/R-1": 200 });
    expect.soft([...before.shape].filter((path) => !now.shape.has(path))).toEqual([]);
    expect(now.same).toEqual(before.same);
  },
);
