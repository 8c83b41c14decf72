import { once } from "node:events";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { describeToolInput } from "../../src/agents/tool-calls.ts";
import { serializeWithout } from "../../src/model/redaction.ts";
import { capture } from "../../src/process/child.ts";
import { TranscriptWriter } from "../../src/runner/transcript.ts";

function written(...agentEvents) {
  const events = [];
  const writer = new TranscriptWriter("worker", (event) => events.push(event));
  for (const event of agentEvents) writer.record(event);
  return events;
}

const call = (id, input = { command: id }) => ({ type: "tool", id, name: "shell", ...describeToolInput(input) });
const result = (id, output) => ({ type: "tool_result", id, output, exitCode: 0, failed: false });
const kept = (output) => written(call("a"), result("a", output))[1].output;

test("results are paired with calls that overlap, or whose id is used again", () => {
  const events = written(
    call("a"),
    call("b"),
    result("b", "B"),
    result("a", "A"),
    call("a"),
    result("a", "C"),
    result("x", "X"),
  );
  const [a, b, again] = events.filter(({ type }) => type === "agent_tool").map(({ call_id }) => call_id);
  expect(again).not.toBe(a);
  expect(events.filter(({ type }) => type === "tool_finished")).toMatchObject([
    { call_id: b, output: "B" },
    { call_id: a, output: "A" },
    { call_id: again, output: "C" },
  ]);
});

test("an output within the limit is whole", () => {
  expect(kept("é".repeat(32 * 1024))).toBe("é".repeat(32 * 1024));
});

test.each(["", "a", "ab", "abc"])(
  "a longer one keeps its ends in whole characters, and counts the rest (%j)",
  (edge) => {
    const output = `${edge}${"😀".repeat(50_000)}${edge}`;
    const [, head, missing, tail] = /^(\w*😀+)\n\[… (\d+) bytes left out …\]\n(😀+\w*)$/u.exec(kept(output));
    for (const end of [head, tail]) expect(32 * 1024 - Buffer.byteLength(end)).toBeOneOf([0, 1, 2, 3]);
    expect(Buffer.byteLength(head + tail) + Number(missing)).toBe(Buffer.byteLength(output));
    expect(kept(kept(output))).toBe(kept(output));
  },
);

test("a secret is blanked in commands, inputs and outputs, and a cut leaves no part of one", () => {
  const [token, key] = ["QQQQQQQQQQQQQQQQQQQQQQ", 'ZZZZ"ZZZZ\nZZZZ'];
  const events = written(
    call("a", { command: `login ${token}` }),
    result("a", `${token} `.repeat(10_000)),
    call("b", { file_path: "key.pem", edits: [{ content: key }] }),
    { type: "exited", exitCode: 1, failure: "exited with code 1", stderr: key },
  );
  for (const event of events) {
    expect(serializeWithout([token, key], event)).toContain("[secret]");
    expect(serializeWithout([token, key], event)).not.toMatch(/[QZ]/);
  }
});

test.each([" ", '","'])("no cut of an output leaves part of a secret, with %j between words", async (gap) => {
  const token = "Q".repeat(40);
  const output = `${token}${gap}`.repeat(5000);
  const stream = Readable.from([Buffer.from(output)]);
  const read = capture(stream);
  await once(stream, "end");
  for (const text of [read(), kept(output)]) expect(serializeWithout([token], { text })).not.toContain("Q");
});

test("a notice is cut like an output, and a huge report of rate limits is left out", () => {
  const huge = "word ".repeat(100_000);
  const events = written({ type: "notice", message: huge }, { type: "rate_limits", snapshot: { huge } });
  expect(events).toMatchObject([{ type: "agent_notice", message: expect.stringContaining("bytes left out") }]);
});
