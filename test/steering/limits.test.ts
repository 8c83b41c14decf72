import { expect, test } from "vitest";
import { costOf, NO_USAGE } from "../../src/model/usage.ts";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { fakeAgents } from "../support/fake-agents.ts";
import { startModelServer, USAGE_PER_CALL } from "../support/model-server.ts";
import { markdown, oneIssue, runFirst, script } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

/** A scripted call costs $1: 60 tokens of input, 40 of cached input and 20 of output. */
const price = { input: 5000, cached_input: 2500, output: 30_000 };

test("a price charges cached tokens once, and makes up no cost for unknown tokens", () => {
  expect(costOf(USAGE_PER_CALL, price)).toBe(1);
  expect(costOf(USAGE_PER_CALL, { input: 5000, output: 30_000 })).toBe(1.1);
  expect([costOf(NO_USAGE, price), costOf(USAGE_PER_CALL, undefined)]).toEqual([null, null]);
});

test.each([
  ["max_daily_cost_usd", [{ kind: "codex" }], [/^error .*`a0`.*never be reached; give the agent a `price`/]],
  ["max_daily_cost_usd", [script("true")], [/^error .*`a0`.*max_minutes/]],
  ["max_daily_cost_usd", [{ kind: "codex", price }], []],
  ["max_daily_cost_usd", [{ kind: "claude" }, { kind: "codex" }], [/^warning .*`a1`.*`price`/]],
  ["max_daily_cost_usd", [{ kind: "acp", command: "true", price }], [/^warning .*`a0`/]],
  ["max_cost_usd", [{ kind: "codex" }], [/^warning .*`a0`.*`price`/]],
  ["max_cost_usd", [{ kind: "claude", price }], [/^error `price` has no effect/]],
  ["max_minutes", [{ kind: "codex", price: { input: -1, output: 1 } }], [/^error .*price.input` must be at least 0/]],
])("`check` of %s over %j", (key, tables, expected) => {
  const agents = Object.fromEntries(tables.map((table, n) => [`a${n}`, table]));
  const steps = Object.keys(agents).map((agent) => ({ [agent]: { agent, prompt: "Go" } }));
  const dir = scratch({ "W.md": markdown({ tracker: { kind: "local" }, agents, steps, budget: { [key]: 5 } }, "") });
  const found = loadWorkflowFile(`${dir}/W.md`, {}).problems.map(({ severity, message }) => `${severity} ${message}`);
  expect(found).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("a priced agent reaches the daily limit, which ends the batch and parks nothing", async () => {
  const model = await startModelServer(() => (model.requests.length > 2 ? { hang: true } : { shell: "true" }));
  const agents = { worker: { ...fakeAgents(model).tables.codex, price } };
  const where = await oneIssue("", { agents, budget: { max_daily_cost_usd: 2 } });
  const error = expect.stringContaining("max_daily_cost_usd is 2, and today has cost $2.00");
  expect(await runFirst(where)).toMatchObject({ code: 1, status: "canceled", cost_usd: 2, error });
  expect(await where.json("status")).toMatchObject({
    paused: [{ cause: "daily_limit" }],
    issues: [{ standing: "ready" }],
  });
  where.write({ "WORKFLOW.md": markdown({ tracker: { kind: "local" }, agents, budget: { max_daily_cost_usd: 3 } }) });
  expect((await where.json("status")).paused).toEqual([]);
});

test("`retry` takes several issues past a refusal, and with --all the parked ones that are open", async () => {
  const tracker = { kind: "local", transitions: { success: "Done" } };
  const where = await oneIssue("false", { tracker, budget: { max_attempts: 1 } });
  for (const title of ["Second", "Third"]) await where.issue(title);
  await where.rostrum("run");
  await where.rostrum("issue", "move", "R-2", "Done");
  const { code, stdout } = await where.rostrum("retry", "R-9", "R-1", "--json");
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({
    code: 1,
    ok: false,
    results: [
      { ok: false, issue: "R-9", error: { message: expect.stringContaining("R-9") } },
      { ok: true, issue: "R-1" },
    ],
  });
  expect(await where.rostrum("retry", "--all")).toMatchObject({ code: 0, stdout: "R-3 will be worked again\n" });
  expect(await where.json("retry", "--all")).toEqual({ ok: true, action: "retry", results: [] });
  expect((await where.json("retry", "--all", "R-1")).error.code).toBe("usage");
});
