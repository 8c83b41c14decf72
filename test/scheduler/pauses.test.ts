import { describe, expect, test } from "vitest";
import { pauseKey } from "../../src/model/pause.ts";
import { NO_SPEND } from "../../src/model/usage.ts";
import { accountTriedBy, dailyPause, pauseAfter, pauseHolding } from "../../src/scheduler/pauses.ts";
import { initialState } from "../../src/scheduler/state.ts";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { markdown, script } from "../support/project.ts";
import { issue, paused } from "../support/scheduler.ts";
import { scratch } from "../support/scratch.ts";

const NOW = new Date(2030, 4, 10, 15).getTime();
const MINUTE = 60_000;
const pause = (...args) => paused(...args).pause;

describe("a refusal", () => {
  const after = (outage, pauses = [], now = NOW) =>
    pauseAfter({ outage: { resetAt: null, ...outage }, reason: "No", issueId: "A" }, pauses, { pollMs: MINUTE }, now);
  const ACCOUNT = { agent: "a", account: true };

  test.each([
    [{ agent: "a" }, "rate_limit", MINUTE],
    [{ agent: "a", resetAt: NOW - 5 }, "rate_limit", 1000],
    [{ agent: "a", resetAt: NOW + 15 * MINUTE }, "rate_limit", 15 * MINUTE],
    [{ agent: "a", resetAt: NOW + 16 * MINUTE }, "account", MINUTE],
    [{ resetAt: NOW + 16 * MINUTE }, "rate_limit", 16 * MINUTE],
    [ACCOUNT, "account", MINUTE],
  ])("%j is a pause for %s of %i ms", (outage, cause, ms) => {
    expect(after(outage)).toMatchObject({ cause, agent: outage.agent ?? null, until: NOW + ms, interrupts: false });
  });

  test("of an account doubles the wait each time, up to 15 minutes", () => {
    let last = after(ACCOUNT);
    const minutes = Array.from({ length: 5 }, () => {
      const now = last.until;
      last = after(ACCOUNT, [last], now);
      return (last.until - now) / MINUTE;
    });
    expect(minutes).toEqual([2, 4, 8, 15, 15]);
  });

  test("counts once for runs that meet it together, and apart for each agent", () => {
    const first = after(ACCOUNT);
    expect(after(ACCOUNT, [first], NOW + 1)).toBeUndefined();
    expect(after({ ...ACCOUNT, agent: "b" }, [first])).toMatchObject({ agent: "b", refusals: { count: 1 } });
  });
});

test("a daily limit pauses until midnight once it is reached, and not before", () => {
  const spend = (total_tokens, cost_usd) => ({ ...NO_SPEND, usage: { total_tokens }, cost_usd });
  const budget = { max_daily_tokens: 100, max_daily_cost_usd: 2 };
  expect(dailyPause(budget, spend(99, 1.99), NOW)).toBeUndefined();
  expect(dailyPause(budget, NO_SPEND, NOW)).toBeUndefined();
  expect(dailyPause({}, spend(1e9, 1e9), NOW)).toBeUndefined();
  expect(dailyPause(budget, spend(1, 2), NOW).reason).toBe("budget.max_daily_cost_usd is 2, and today has cost $2.00");
  expect(dailyPause(budget, spend(100, null), NOW)).toEqual({
    cause: "daily_limit",
    agent: null,
    reason: "budget.max_daily_tokens is 100, and today has used 100 tokens",
    until: new Date(2030, 4, 11).getTime(),
    interrupts: true,
  });
});

describe("what holds an issue", () => {
  const [forA, forB] = [issue("A", { labels: ["a"] }), issue("B")];
  const account = pause("account", NOW, { agent: "a", refusals: { count: 1, id: "refused" } });

  function setUp(pauses, more = {}) {
    const steps = [
      { setup: { run: "true" } },
      { first: { agent: "a", prompt: "Go", when: '"a" in issue.labels' } },
      { second: { agent: "b", prompt: "Go" } },
    ];
    const settings = { tracker: { kind: "local" }, agents: { a: script("true"), b: script("true") }, steps };
    const { workflow, problems } = loadWorkflowFile(`${scratch({ "W.md": markdown(settings, "") })}/W.md`, {});
    expect(workflow, JSON.stringify(problems)).not.toBeNull();
    const state = { ...initialState(new Map(), null), pauses: new Map(pauses.map((p) => [pauseKey(p), p])), ...more };
    return {
      holding: (which, now = NOW) => pauseHolding(which, state, workflow, now),
      tries: (which) => accountTriedBy(which, state, workflow),
    };
  }

  test("is the longest of the pauses of all work", () => {
    const [tracker, daily, person] = [pause("tracker", NOW + 1), pause("daily_limit", NOW + 9), pause("person", null)];
    expect(setUp([tracker, daily, person]).holding(forB)).toEqual({ pause: person });
    expect(setUp([tracker, daily]).holding(forB)).toEqual({ pause: daily, until: NOW + 9 });
    expect(setUp([tracker, daily]).holding(forB, NOW + 9)).toBeUndefined();
  });

  test("is an agent's pause only if that agent is the next that it needs", () => {
    expect(setUp([account]).holding(forA, NOW - 1)).toEqual({ pause: account, until: NOW });
    expect(setUp([account]).holding(forB, NOW - 1)).toBeUndefined();
    const records = new Map([
      ["A", { standing: { kind: "ready" }, nextStep: "second" }],
      ["B", { standing: { kind: "retrying", agent: "a" } }],
    ]);
    expect(setUp([account], { records }).holding(forA, NOW - 1)).toBeUndefined();
    expect(setUp([account], { records }).holding(forB, NOW - 1)?.pause).toBe(account);
  });

  test("lets one run try an account, another issue before the refused one, and none in a batch", () => {
    const { holding, tries } = setUp([account]);
    expect([holding(forA), tries(forA), tries(forB)]).toEqual([undefined, "a", undefined]);
    expect(holding(issue("refused", { labels: ["a"] }))).toEqual({ pause: account, until: NOW + 1000 });
    const tasks = new Map([["C", { kind: "run", tries: "a" }]]);
    expect(setUp([account], { tasks }).holding(forA)).toEqual({ pause: account });
    expect(setUp([account], { batch: { members: null } }).holding(forA)).toEqual({ pause: account });
  });
});
