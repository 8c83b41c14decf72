import { expect, test } from "vitest";
import { parseMarkdown } from "../../web/parse-markdown.ts";
import { harmless, parseOutput } from "../../web/parse-output.ts";

test.each([
  [
    "\x1b[1;31ma\nb\x1b[22mc\x1b[md",
    [
      [{ text: "a", colour: "red", bold: true }],
      [{ text: "b", colour: "red", bold: true }, { text: "c", colour: "red", bold: false }, { text: "d" }],
    ],
  ],
  ["\x1b[38;5;31ma\x1b[48;2;1;32;0mb", [[{ text: "a" }, { text: "b" }]]],
  ["\x1b[2K\x1b]8;;https://example.test\x07a\x1b]8;;\x1b\\\n\n", [[{ text: "a" }]]],
  ["failed\rpassed\r\n", [[{ text: "failed" }], [{ text: "passed" }]]],
  ["\x1b\b\u202e\\u001b[31m", [[{ text: "\\u001b\\u0008\\u202e\\u001b[31m" }]]],
])("the output %j has its colours and no other effect", (output, lines) => {
  expect(parseOutput(output)).toEqual(lines);
  expect(parseOutput(harmless("stdout", output))).toEqual(lines);
});

test("colour codes are dropped from a reason, and spelled out in other text", () => {
  expect(harmless("reason", "\x1b[31mred")).toBe("red");
  expect(harmless("title", "\x1b[31mred")).toBe("\\u001b[31mred");
});

test("Markdown that would take long is left as text", () => {
  const marks = "_a *".repeat(16_000);
  expect([...parseMarkdown(`# Title\n${marks}`)]).toMatchObject([{ type: "heading" }, { tokens: [{ raw: marks }] }]);
  expect(parseMarkdown(`${"|a".repeat(5000)}\n${"|-".repeat(5000)}\n${"a\n".repeat(5000)}`)).toBeUndefined();
});
