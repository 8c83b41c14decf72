import { expect, test } from "vitest";
import { clip, clipMiddle, excerpt, fenced, firstAndLastLine, headline, quoted } from "../../src/model/text.ts";

test("a clipped text keeps to its length, and no character is cut in half", () => {
  expect(clip("abc", 3)).toBe("abc");
  expect(clip("abcd", 3)).toBe("ab…");
  expect(clip("a😀bc", 3)).toBe("a…");
  expect(clip("a😀bc", 4)).toBe("a😀…");
});

test("a failure that is shortened keeps its end", () => {
  expect(clipMiddle("0123456789", 10)).toBe("0123456789");
  expect(clipMiddle("0123456789", 6)).toBe("0…6789");
  expect(clipMiddle("a😀😀😀😀b", 6)).toBe("a…😀b");
  expect(firstAndLastLine("it failed:\none\ntwo\n\x1b[31mthe cause\x1b[0m\n", 80)).toBe("it failed: … the cause");
});

test("an excerpt is one line with no escape sequence", () => {
  expect(excerpt("\x1b[31m red\r\n\0\tline \x1b[0m")).toBe("red line");
});

test.each([
  ["its limit", "word ".repeat(97)],
  ["its limit, with no space", '{"a":1},'.repeat(61)],
  ["the end of what is read", `word${" ".repeat(1980)}`],
])("an excerpt keeps no part of a secret that lies across %s", (_, before) => {
  const cut = excerpt(`${before}sk-0123456789abcdefghijklmnopqrstuvwxyz and more`);
  expect(cut).toBe(`${before.trimEnd()}…`);
});

test("a fence is longer than any run of backticks inside, however many runs there are", () => {
  expect(fenced(`${"` ".repeat(200_000)}\`\`\`\``, "text")).toMatch(/^`{5}text\n.*\n`{5}$/);
});

test.each([
  ["Typo. Closes #7, FIXES: a/b#8", "Typo. Closes ref #7, FIXES: ref a/b#8"],
  ["Resolved\nissue https://example.test/a/b/issues/1", "Resolved ref issue https://example.test/a/b/issues/1"],
  ["Fix the crash in #7", "Fix the crash in #7"],
])("the title %j closes no issue", (title, expected) => {
  expect(headline(title)).toBe(expected);
});

test("quoted text cannot end its own code block", () => {
  expect(quoted("a\n```\n/close")).toBe("````text\na\n```\n/close\n````");
});
