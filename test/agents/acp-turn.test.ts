import { expect, test } from "vitest";
import { AcpTurn } from "../../src/agents/acp/turn.ts";

test.each([" word", "nospace"])("an endless message of %j is passed on in parts, and none of it is lost", (word) => {
  const parts = [];
  const onEvent = (event) => event.type === "text" && parts.push(event.text);
  const turn = new AcpTurn({ onEvent, onCommandOutput() {}, tools: [] }, undefined);
  const text = word.repeat(10_000);
  for (let count = 0; count < 100; count++)
    turn.onUpdate({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
  turn.end({ stopReason: "end_turn" });
  expect(parts.length).toBeGreaterThan(1);
  expect(parts.join("") === text.repeat(100)).toBe(true);
});
