import { expect, test } from "vitest";
import type { KeyPath } from "../../src/model/problem.ts";
import type { ParsedSettings } from "../../src/workflow/syntax.ts";
import { outlineToml } from "../../src/workflow/toml-outline.ts";
import { parseTomlSettings } from "../../src/workflow/toml-settings.ts";

function parsed(text: string): ParsedSettings {
  const settings = parseTomlSettings({ path: "WORKFLOW.toml", text });
  if (Array.isArray(settings)) throw new Error(settings[0]?.message);
  return settings;
}

// `«` and `»` mark what must be found.
test.each<[string, KeyPath, "key" | "value"]>([
  ['a = """\nkind = 1\n"""\n«kind» = 2', ["kind"], "key"],
  ["a = 1 # kind = 1\nkind = «2»", ["kind"], "value"],
  ["[a.b]\nkind = 1\n[a]\n«kind» = 2", ["a", "kind"], "key"],
  ["[«a»]\n[b]\nkind = 1", ["a", "kind"], "key"],
  ["b.kind = 1\n'a.b' . \"«k\\u0069nd»\" = 2", ["a.b", "kind"], "key"],
  ["a = { b = { kind = 1 }, kind = «'😀'» }", ["a", "kind"], "value"],
  ["a = [{ kind = 1 }, { «kind» = 2 }]", ["a", 1, "kind"], "key"],
  ['a = ["x", «"y"»]', ["a", 1], "value"],
  ["[[a]]\n[[a.b]]\n[[a]]\n[[a.b]]\nc = 1\n[[ a.b ]]\nc = «2»", ["a", 1, "b", 1, "c"], "value"],
  ["[[a]]\n[[«a»]]\n[[a]]", ["a", 1], "key"],
  ["«Max-Turns» = 1", ["max_turns"], "key"],
  ["a-b = 1\n«a_b» = 2", ["a_b"], "key"],
  ['a = {\n  b = "\\e",\n  «c» = 07:32,\n}', ["a", "c"], "key"],
])("%j has %j where it is written", (marked, path, part) => {
  const { file, offset, length } = parsed(marked.replace(/[«»]/g, "")).locate(path, part);
  const { text } = file;
  expect(`${text.slice(0, offset)}«${text.slice(offset, offset + length)}»${text.slice(offset + length)}`).toBe(marked);
});

test("entries stop at a depth that no setting has", () => {
  expect(outlineToml(`${"a.".repeat(5000)}a = 1`)).toHaveLength(64);
  expect(outlineToml(`a = ${"[".repeat(500)}${"]".repeat(500)}`)).toHaveLength(64);
});

test("a file that only the parser of data accepts still loads", () => {
  const settings = parsed("a = 1\nday = 2020-02-30");
  expect(settings.data.a).toBe(1);
  expect(settings.locate(["day"], "key").offset).toBe(0);
});
