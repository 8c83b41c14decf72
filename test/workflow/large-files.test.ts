import { expect, test } from "vitest";
import { withShortLine } from "../../src/model/problem.ts";
import { WorkflowFiles } from "../../src/workflow/files.ts";
import { loadWorkflowFile } from "../../src/workflow/load.ts";

const PATH = "/nowhere/WORKFLOW.yaml";
const load = (text) => loadWorkflowFile(PATH, {}, new WorkflowFiles(new Map([[PATH, text]])));
const places = (text) => load(text).problems.map(({ line, column }) => `${line}:${column}`);
const times = (count, make) => Array.from({ length: count }, (_, index) => make(1000 + index)).join("");

test("past the limit on suggestions every mistake is still reported, and the next check suggests again", () => {
  const text = `vars:\n${times(700, (i) => `  v${i}: 1\n`)}prompt: |\n${times(700, (i) => `  {{ w${i} }}\n`)}`;
  const { problems } = load(text);
  expect(problems).toHaveLength(700);
  expect(problems[0].message).toBe("unknown variable `w1000`; did you mean `v1000`?");
  expect(problems.at(-1)).toMatchObject({ message: "unknown variable `w1699`", line: 1402, column: 6 });
  expect(load("prompt: a {{ phse }}").problems[0].message).toContain("did you mean `phase`?");
});

test("each mistake in a block has its own place, though its text also stands between them", () => {
  expect(places("prompt: |\n  ab {{ ab }} ab\n  ab {{ cd }} {{ ab }}\n")).toEqual(["2:9", "3:9", "3:18"]);
});

test.each([
  ["vars:\n  a: 1\n  b: { c: 1, c: 2 }\n  a: 2\n", "3:14"],
  ["vars:\n  a: 1\n  'a': 2\nverify: [\n", "3:3"],
])("the first repeated key is the error in %j", (text, place) => {
  expect(places(text)).toEqual([place]);
  expect(load(text).problems[0].message).toBe("invalid YAML: Map keys must be unique");
});

test("an alias stands for the last anchor of its name before it", () => {
  const { workflow } = load("vars: { a: &x 1, b: *x, c: &x { k: 2 }, d: *x, e: { <<: *x } }\nprompt: a");
  expect(workflow.vars).toEqual({ a: 1, b: 1, c: { k: 2 }, d: { k: 2 }, e: { k: 2 } });
  expect(load("vars: { a: *x, b: &x 1 }").problems[0].message).toContain("Unresolved alias");
});

test("aliases are bounded by what they copy, and not by their number", () => {
  const text = (size) =>
    `#${"-".repeat(600_000)}\nvars: { a: &x ${"a".repeat(size)}, b: [${"*x, ".repeat(200)}] }\nprompt: a`;
  expect(load(text(10)).problems).toEqual([]);
  expect(load(text(30_000)).problems[0].message).toBe("invalid YAML: the aliases copy more than the limit of 4 MB");
});

test("a script whose values cannot all be followed is refused", () => {
  const script = (count) => `verify: |\n${times(count, (i) => `  a${i}="$a${i - 1} {{ task_title }}"\n`)}`;
  expect(load(script(100)).problems).toEqual([]);
  expect(load(script(500)).problems).toMatchObject([
    { code: "unsafe_placeholder", message: expect.stringContaining("too much to be checked") },
  ]);
});

test("a very long line is cut for JSON, and its column kept", () => {
  const problem = withShortLine(load(`prompt: ${"a".repeat(2000)}{{ nope }}`).problems[0]);
  expect([problem.source_line.length, problem.column]).toEqual([1000, 2012]);
});
