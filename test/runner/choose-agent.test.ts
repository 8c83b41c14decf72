import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { applyEvent } from "../../src/model/event-table.ts";
import { normalizeIssue } from "../../src/model/issue.ts";
import { newRecord } from "../../src/model/record.ts";
import { runScripted } from "../../src/runner/scripted.ts";
import { accountTriedBy } from "../../src/scheduler/pauses.ts";
import { initialState, summaryOf } from "../../src/scheduler/state.ts";
import { loadWorkflowFile, requireWorkflow } from "../../src/workflow/load.ts";
import { agentsOf } from "../../src/workflow/workflow.ts";
import { markdown, oneIssue, runFirst, script } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const workspace = { mode: "directory", path: "/workspace", branch: null, base: null, host: null, removed: false };
const agents = { worker: script("echo done > done"), strong: script("true") };
const ROUTE = [{ when: "'hard' in issue.labels or attempt.number > 1", use: "strong" }, { use: "worker" }];

function load(steps, settings = {}) {
  const text = markdown({ tracker: { kind: "local" }, agents, steps, ...settings }, "");
  return loadWorkflowFile(join(scratch({ "WORKFLOW.md": text, "skills/careful.md": "Review." }), "WORKFLOW.md"));
}

function startOf(steps, labels = []) {
  const issue = normalizeIssue({ id: "1", identifier: "R-1", title: "Fix it", state: "Todo", labels });
  return { workflow: requireWorkflow(load(steps)), issue, record: newRecord(issue), batchId: null };
}

const agentsIn = ({ events }) => events.flatMap((event) => (event.type === "turn_started" ? event.agent : []));

describe("check", () => {
  test.each([
    [[], "at least one entry"],
    [[{ when: "true", use: "strong" }], "so it has no `when`"],
    [[{ use: "strong" }, { use: "worker" }], "give this one a condition"],
    [[{ when: null, use: "strong" }, { use: "worker" }], "give this one a condition"],
    [[{ when: "true", use: "strnog" }, { use: "worker" }], "did you mean `strong`"],
    [[{ when: "issue.lables", use: "strong" }, { use: "worker" }], "issue.labels"],
    [[{ when: "steps.fix.output", use: "strong" }, { use: "worker" }], "has not run yet"],
    [[{ when: "true" }, { use: "worker" }], "use` is missing"],
    [["strong"], "must be a map"],
    [{ use: "strong" }, "a list of `{ when, use }`"],
  ])("refuses the route %j", (agent, message) => {
    expect(load({ fix: { prompt: "Fix", agent } }).problems).toMatchObject([
      { severity: "error", message: expect.stringContaining(message) },
    ]);
  });

  test.each([
    ["{{ issue.identifier }}", /write `\$ROSTRUM_TASK_ID`$/],
    ["db-{{task_id}}", /use `\$ROSTRUM_TASK_ID`, as a whole value/],
    ["{{ issue.url }}", /as they are$/],
    ["{% if attempt %}1{% endif %}", /as they are$/],
  ])("warns of %s in an agent's env", (NAME, message) => {
    const worker = script("true", { env: { NAME, JSON: '{"a":{"b":1}}', FORMAT: "{{.issue}} {{ name }}" } });
    expect(load({ fix: { prompt: "Fix" } }, { agents: { worker } }).problems).toMatchObject([
      { severity: "warning", code: "env_not_a_template", message: expect.stringMatching(message) },
    ]);
  });
});

test.each([
  [[], "worker"],
  [["hard"], "strong"],
])("with the labels %j, prompt and skill steps go to %s", async (labels, agent) => {
  const start = startOf({ fix: { prompt: "Fix", agent: ROUTE }, review: { skill: "careful", agent: ROUTE } }, labels);
  expect(agentsIn(await runScripted(start, { workspace }))).toEqual([agent, agent]);
  expect(agentsOf(start.workflow).map(({ name }) => name)).toEqual(["strong", "worker"]);
});

test("a retry that goes to another agent has a session of its own, and learns why the last try failed", async () => {
  const start = startOf({ fix: { prompt: "Fix", agent: ROUTE }, test: { run: "test", on_reject: "fix" } });
  const turns = [];
  const command = () => ({ exit: turns.length === 1 ? 1 : 0, output: "1 failing" });
  const run = await runScripted(start, { workspace, command, turn: (turn) => void turns.push(turn) });
  expect(agentsIn(run)).toEqual(["worker", "strong"]);
  expect(turns[1].session).not.toBe(turns[0].session);
  expect(turns[1].prompt).toMatch(/^Fix.*1 failing/s);
});

test("a condition that cannot be evaluated fails the step, and calls no agent", async () => {
  const agent = [{ when: "issue.title > 1", use: "strong" }, { use: "worker" }];
  const run = await runScripted(startOf({ fix: { prompt: "Fix", agent } }), { workspace });
  expect(run.outcome.status).toBe("failed");
  expect(agentsIn(run)).toEqual([]);
});

test("a changed route asks for approval again", async () => {
  const withRoute = (agent) => startOf({ fix: { prompt: "Fix", approve: true, agent } });
  const asked = await runScripted(withRoute(ROUTE), { workspace });
  const record = applyEvent(asked.record, { type: "approved", step: "fix" });
  expect(agentsIn(await runScripted({ ...withRoute(ROUTE), record }, { workspace }))).toEqual(["worker"]);
  const changed = withRoute([{ when: "true", use: "strong" }, { use: "worker" }]);
  const { events } = await runScripted({ ...changed, record }, { workspace });
  expect(events.find(({ type }) => type === "approval_requested").why).toContain("route");
});

test("a paused agent holds only the issues that the route gives it next", () => {
  const isHeld = (paused, labels, earlier) => {
    const { workflow, issue, record } = startOf({ fix: { prompt: "Fix", agent: ROUTE } }, labels);
    const state = initialState(new Map([[issue.id, summaryOf({ ...record, ...earlier })]]), null);
    const pauses = new Map([[paused, { cause: "account", agent: paused }]]);
    return accountTriedBy(issue, { ...state, pauses }, workflow) === paused;
  };
  const refused = { attempts: 1, standing: { kind: "retrying", due_at: 0, error: "401", agent: "worker" } };
  expect([isHeld("strong", []), isHeld("strong", ["hard"]), isHeld("strong", [], refused)]).toEqual([
    false,
    true,
    true,
  ]);
  expect([isHeld("worker", []), isHeld("worker", ["hard"]), isHeld("worker", [], refused)]).toEqual([
    true,
    false,
    false,
  ]);
});

test("preview names the route's agent and a skip, and a dry run of a finished issue shows its retry", async () => {
  const steps = { fix: { prompt: "Fix", agent: ROUTE }, docs: { prompt: "Write", when: "'docs' in issue.labels" } };
  const where = await oneIssue("", { agents, steps });
  expect(await where.json("preview", "--issue", "R-1", "--attempt", "2")).toMatchObject({
    agent: "strong",
    skipped: null,
  });
  expect(await where.rostrum("preview", "--issue", "R-1", "--step", "docs")).toEqual({
    code: 0,
    stdout: "Write\n",
    stderr: "note: R-1 would skip the step docs (when: 'docs' in issue.labels is false)\n",
  });
  expect(await runFirst(where)).toMatchObject({ status: "succeeded" });
  const { code, stdout } = await where.rostrum("run", "--dry-run", "R-1");
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /^R-1 would not run now: .*\nA retry would do this:\n {2}fix: would run, with the agent strong\n/,
  );
});
