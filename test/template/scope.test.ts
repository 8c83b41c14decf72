import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { checkPrompt, renderTemplate } from "../../src/template/prompt.ts";
import { PLAIN_VARIABLES, RESERVED_NAMES } from "../../src/template/scope.ts";
import { FILTERS, METHODS, TESTS } from "../../src/template/when/builtins.ts";
import { scopeFor, shapeFor } from "./fixtures.ts";

const MANUAL = readFileSync(new URL("../../docs/templates.md", import.meta.url), "utf8");

/** The names in one cell of each table row that starts with `start`. */
function namesIn(text, start, cell) {
  const rows = text.split("\n").filter((line) => line.startsWith(start));
  return rows.flatMap((row) => [...row.split(" | ")[cell].matchAll(/`([^`]+)`/g)].map((match) => match[1])).sort();
}

function pathsOf(shape, path = "") {
  if (shape.kind === "list") return pathsOf(shape.item, `${path}[0]`);
  if (shape.kind !== "map") return [path];
  return [...shape.fields].flatMap(([key, field]) => pathsOf(field, path ? `${path}.${key}` : key));
}

test("the manual's table lists exactly the variables that are described", () => {
  const section = MANUAL.split("\n## ").find((text) => text.startsWith("Variables"));
  const described = pathsOf(shapeFor({ vars: {}, steps: new Map([["NAME", 0]]) }));
  expect(namesIn(section, "| `", 0)).toEqual(described.sort());
});

test.each([
  ["Filters", FILTERS],
  ["Tests", TESTS],
  ["Methods", METHODS],
])("the manual lists exactly the %s of conditions", (row, table) => {
  expect(namesIn(MANUAL, `| ${row} `, 1)).toEqual([...table.keys()].filter((name) => /^\w/.test(name)).sort());
});

test("a scope has exactly the names that its description has", () => {
  const payload = { event: "turn_end", usage: { total_tokens: null } };
  expect(Object.keys(scopeFor({ payload })).sort()).toEqual([...shapeFor({ payload }).fields.keys()].sort());
  expect(Object.keys(scopeFor().issue).sort()).toEqual([...shapeFor().fields.get("issue").fields.keys()].sort());
  expect(RESERVED_NAMES).toEqual(expect.arrayContaining([...PLAIN_VARIABLES, "issue", "attempt", "steps"]));
  expect(RESERVED_NAMES).not.toContain("env");
});

test("without an issue the step's name stands in, and `issue` asks for a tracker", () => {
  const scope = scopeFor({ issue: null, payload: { issue: null } });
  expect(renderTemplate("{{ task_id }} {{ task_title }} [{{ task_status }}]", scope)).toBe("review review []");
  expect(scope).not.toHaveProperty("issue");
  const [problem] = checkPrompt("{{ issue.title }}", shapeFor({ hasIssue: false, payload: { issue: null } }));
  expect(problem.message).toContain("add a `tracker`");
});

test("a later step has not run yet, and an unknown one gets a suggestion", () => {
  const problems = checkPrompt("{{ steps.fix.output }} {{ steps.deploy.status }} {{ steps.fixx.status }}", shapeFor());
  expect(problems.map(({ message }) => message)).toEqual([
    "`steps.deploy` cannot be used here: step `deploy` has not run yet",
    "unknown variable `steps.fixx`; did you mean `steps.fix`?",
  ]);
});

test("a variable wins over a payload's field, and a built-in name over both", () => {
  const given = { vars: { status: { code: 1 } }, payload: { status: "failed", issue: { other: 1 } } };
  const source = "{{ status.code }} {{ issue.title }}";
  expect(checkPrompt(source, shapeFor(given))).toEqual([]);
  expect(renderTemplate(source, scopeFor(given))).toBe("1 Fix bug");
});
