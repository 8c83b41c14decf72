import { join } from "node:path";
import { stringify as toToml } from "smol-toml";
import { describe, expect, test } from "vitest";
import { stringify as toYaml } from "yaml";
import { OpenFiles } from "../../src/lsp/open-files.ts";
import { fixOf } from "../../src/lsp/quick-fix.ts";
import { scratch } from "../support/scratch.ts";

const SPELLINGS = [
  ["Markdown", "WORKFLOW.md", (settings) => `---\n${toYaml(settings)}---\n`],
  ["YAML", "WORKFLOW.yaml", toYaml],
  ["YAML in braces and quotes", "WORKFLOW.yaml", JSON.stringify],
  ["TOML", "WORKFLOW.toml", (meta) => toToml({ meta })],
];

const BESIDE = {
  ".git/HEAD": "",
  "agents.toml": '[reviewer]\nkind = "claude"\n[writer]\nkind = "claude"\n',
  "skills/careful-review.md": "Look closely.",
};

const step = (body) => ({ steps: { first: { prompt: "Go" }, second: body } });
const prompt = (text) => step({ prompt: text });
const when = (text) => step({ run: "ls", when: text });

/** Each makes settings from a name, and is given a wrong name and the right one. */
const MISTAKES = [
  ["a top-level key", "poling", "polling", (it) => ({ [it]: { interval_ms: 5000 } })],
  ["a key with a hyphen", "max-turn", "max_turns", (it) => ({ agent: { [it]: 3 } })],
  ["a step's key", "wen", "when", (it) => step({ run: "echo wen", [it]: "true" })],
  ["a provider's key", "endpont", "endpoint", (it) => linear({ [it]: "https://endpont.example.com" })],
  ["a choice", "recat", "react", (it) => ({ engine: it })],
  ["a choice in a list", "conflcts", "conflicts", (it) => ({ verify: "ls", landing: { react_to: ["conflicts", it] } })],
  ["an agent's kind", "claud", "claude", (it) => ({ agents: { claud: { kind: it } } })],
  ["a tracker's kind", "locl", "local", (it) => ({ tracker: { kind: it } })],
  ["a state", "In Progres", "In Progress", (it) => ({ tracker: { kind: "local", transitions: { start: it } } })],
  ["an event as a key", "after_creat", "after_create", (it) => ({ hooks: { [it]: "ls" } })],
  ["an event as a value", "turn-edn", "turn_end", (it) => ({ hooks: [{ event: it, command: "ls" }] })],
  ["an agent", "writter", "writer", (it) => step({ prompt: "Go", agent: it })],
  [
    "a routed agent",
    "writr",
    "writer",
    (it) => step({ prompt: "Go", agent: [{ when: "true", use: it }, { use: "worker" }] }),
  ],
  ["a skill", "careful-reveiw", "careful-review", (it) => step({ skill: it })],
  ["a step to go back to", "frist", "first", (it) => step({ run: "ls", on_reject: it })],
  ["a round's step", "frist", "first", (it) => ({ ...prompt("Go"), verify: "ls", landing: { step: it } })],
  ["a variable", "isue", "issue", (it) => prompt(`isue 🙂 {{ ${it}.title }}`)],
  ["a field", "titel", "title", (it) => prompt(`titel\n"issue.titel" {{ issue.${it} | upcase }}\n`)],
  ["a field in brackets", "titel", "title", (it) => prompt(`{{ issue['${it}'] }}`)],
  ["a field without its holder", "identifier", "issue.identifier", (it) => prompt(`{{ ${it} }}`)],
  ["a step in a prompt", "frist", "first", (it) => prompt(`{{ steps.${it}.output }}`)],
  ["an item's field", "stat", "state", (it) => prompt(`{{ issue.blocked_by | map: '${it}' | join }}`)],
  ["a filter", "upcas", "upcase", (it) => prompt(`{{ 'upcas' | ${it} }}`)],
  ["another language's filter", "lower", "downcase", (it) => prompt(`{{ issue.title | ${it} }}`)],
  ["a tag", "asign", "assign", (it) => prompt(`{% ${it} a = 1 %}`)],
  ["a placeholder", "titel", "title", (it) => step({ run: `echo titel "{{ issue.${it} }}"` })],
  ["a variable in a condition", "isue", "issue", (it) => when(`'isue' in ${it}.labels`)],
  ["a field in a condition", "lables", "labels", (it) => when(`'lables' in issue.${it}`)],
  ["a filter in a condition", "lenght", "length", (it) => when(`issue.labels | ${it} > 1`)],
  ["a test in a condition", "defind", "defined", (it) => when(`issue.title is ${it}`)],
  ["a method in a condition", "startwith", "startswith", (it) => when(`issue.title.${it}('a')`)],
  ["an argument in a condition", "atribute", "attribute", (it) => when(`issue.blocked_by | map(${it}='state') | list`)],
];

function linear(more) {
  return { tracker: { kind: "linear", provider: { project_slug: "widgets", ...more } } };
}

function problemsIn(dir, name, text) {
  const open = new OpenFiles({ named: undefined, overrides: {} });
  open.edit(join(dir, name), text);
  return [...open.problems().values()].flat();
}

/** The text after the first fix that is offered. */
function fixed(text, problems) {
  const problem = problems.find(fixOf);
  expect(problem, JSON.stringify(problems)).toBeDefined();
  const fix = fixOf(problem);
  const lines = text.split("\n");
  const line = lines[problem.line - 1];
  return lines
    .with(problem.line - 1, line.slice(0, fix.column - 1) + fix.text + line.slice(fix.column - 1 + fix.length))
    .join("\n");
}

describe.each(SPELLINGS)("in %s", (_spelling, name, write) => {
  test.each(MISTAKES)(
    "the fix for %s changes just the name, and leaves no problem",
    (_what, wrong, right, settings) => {
      const dir = scratch(BESIDE);
      const [before, after] = [wrong, right].map((it) => write({ tracker: { kind: "local" }, ...settings(it) }));
      expect(fixed(before, problemsIn(dir, name, before))).toBe(after);
      expect(problemsIn(dir, name, after)).toEqual([]);
    },
  );
});

test.each([
  ["skills/careful-review.md", "titel", "title", (it) => `---\nname: titel\n---\n{{ issue.${it} }}`],
  ["agents.toml", "modle", "model", (it) => `[reviewer]\nkind = "claude" # modle\n${it} = "modle"\n`],
  ["agents.toml", "codx", "codex", (it) => `reviewer = { model = "codx", kind = '${it}' }\n`],
  ["WORKFLOW.test.yaml", "secnd", "second", (it) => `- name: secnd\n  expect: { path: [first, ${it}] }\n`],
  [
    "WORKFLOW.test.yaml",
    "frist",
    "first",
    (it) => `- name: a\n  given: { ${it}: { reply: a } }\n  expect: { status: succeeded }\n`,
  ],
  ["WORKFLOW.test.yaml", "staus", "status", (it) => `- name: a\n  expect: { ${it}: succeeded, path: [first] }\n`],
])("the fix in %s makes `%s` into `%s`", (name, wrong, right, write) => {
  const workflow = toYaml({ tracker: { kind: "local" }, ...step({ skill: "careful-review" }) });
  const dir = scratch({ ...BESIDE, "WORKFLOW.yaml": workflow });
  expect(fixed(write(wrong), problemsIn(dir, name, write(wrong)))).toBe(write(right));
  expect(problemsIn(dir, name, write(right))).toEqual([]);
});

test.each([
  ["is behind an alias", "vars: { a: &it recat }\nengine: *it"],
  ["is hidden by an escape", 'steps: { a: { run: "echo {{ workflow_di\\x78 }}" } }'],
  ["would need quotes", 'agents: { "a: bc": { kind: claude } }\nsteps: { a: { prompt: Go, agent: a bc } }'],
])("no fix is offered for a name that %s", (_why, text) => {
  const problems = problemsIn(scratch(BESIDE), "WORKFLOW.yaml", text);
  expect(problems).toMatchObject([{ message: expect.stringContaining("did you mean") }]);
  expect(fixOf(problems[0])).toBeUndefined();
});
