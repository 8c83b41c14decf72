import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../src/model/limits.ts";
import { NO_USAGE } from "../../src/model/usage.ts";
import { TurnLimit } from "../../src/runner/turn-limit.ts";
import { fakeAgents } from "../support/fake-agents.ts";
import { inOrder, startModelServer, usageOf } from "../support/model-server.ts";
import { oneIssue, runFirst } from "../support/project.ts";

const MOST_BYTES = LIMITS.turnStartBytes + LIMITS.turnEndBytes + 4 * LIMITS.outputEdgeBytes;
const said = (text) => ({ type: "agent_text", agent: "worker", text });
const result = (output, failed = false) => ({ type: "tool_finished", agent: "worker", output, failed });
const spent = { type: "spent", step: "s", agent: "worker", usage: { ...NO_USAGE, total_tokens: 2 }, cost_usd: 0.25 };

function limited() {
  const events = [];
  const limit = new TurnLimit("worker", (event) => events.push(event));
  const flood = (bytes, size = 60_000) => {
    for (let sent = 0; sent < bytes; sent += size) limit.emit(result("x".repeat(size)));
  };
  return { events, limit, flood, ofType: (wanted) => events.filter(({ type }) => type === wanted) };
}

test.each([500, 60_000])("a long turn in pieces of %i bytes keeps its start, last failure, reply and end", (size) => {
  const { events, limit, flood, ofType } = limited();
  limit.emit(said("First"));
  flood(LIMITS.turnStartBytes, size);
  for (const event of [result("Earlier", true), said("Earlier"), result("Broken", true), said("Reply")])
    limit.emit(event);
  flood(2 * LIMITS.turnEndBytes, size);
  limit.emit(result("Last"));
  limit.endTurn();
  expect(JSON.stringify(events).length).toBeLessThan(MOST_BYTES);
  const words = events.map(({ text, output }) => text ?? output).filter((each) => each && !each.startsWith("x"));
  expect(words).toEqual(["First", "Broken", "Reply", "Last"]);
  expect(ofType("agent_notice").map(({ message }) => message)).toEqual([
    expect.stringContaining("past the limit of 8 MB"),
    expect.stringMatching(/^about \d+ KB of this turn are left out/),
  ]);
  limit.emit(said("Next turn"));
  expect(events.at(-1)).toEqual(said("Next turn"));
});

test("past the limit, spending is summed and reported while the turn goes on, with the latest session", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const { limit, flood, ofType } = limited();
  flood(LIMITS.turnStartBytes);
  for (let count = 1; count <= 100; count++) {
    limit.emit(spent);
    limit.emit({ type: "session_saved", agent: "worker", state: { count } });
  }
  vi.advanceTimersByTime(1000);
  expect(ofType("spent")).toMatchObject([{ usage: { total_tokens: 200 }, cost_usd: 25 }]);
  expect(ofType("session_saved")).toMatchObject([{ state: { count: 100 } }]);
  limit.emit(spent);
  limit.endTurn();
  expect(ofType("spent").slice(1)).toEqual([spent]);
});

test("`logs` says what a run has left out, and ends with the agent's reply", async () => {
  const message = {
    type: "assistant",
    message: { id: "m", content: [{ type: "text", text: "word ".repeat(12_000) }] },
  };
  const model = await startModelServer(inOrder({ send: Array(180).fill(message) }, { reply: "All done." }));
  const where = await oneIssue("", { agents: { worker: fakeAgents(model).tables.claude } });
  expect(await runFirst(where)).toMatchObject({ status: "succeeded", usage: usageOf(2) });
  const { stdout } = await where.rostrum("logs", "R-1", "-n", "30");
  expect(stdout.replaceAll("word ", "")).toMatch(/past the limit of 8 MB.*KB of this turn are left out.*All done\./s);
});
