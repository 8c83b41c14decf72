import { join } from "node:path";
import fc from "fast-check";
import { stringify as toToml } from "smol-toml";
import { describe, expect, test } from "vitest";
import { stringify as toYaml } from "yaml";
import { operations } from "../../src/hooks/events.ts";
import type { Request } from "../../src/lsp/assist.ts";
import { completeTemplate, defineTemplate, hoverTemplate } from "../../src/lsp/template-assist.ts";
import { WorkflowFiles } from "../../src/workflow/files.ts";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

const CURSOR = "‸";

/** The first file is the workflow. The request is about the one that has the cursor. */
function requestIn(written: Record<string, string>): Request {
  const dir = scratch();
  const entries = Object.entries(written);
  writeFiles(dir, Object.fromEntries(entries.map(([name, text]) => [name, text.replace(CURSOR, "")])));
  const [name = "", text = ""] = entries.find(([, each]) => each.includes(CURSOR)) ?? [];
  return {
    file: { path: join(dir, name), text: text.replace(CURSOR, "") },
    offset: text.indexOf(CURSOR),
    kind: name.startsWith("skills/") ? "skill" : "workflow",
    workflowPath: join(dir, entries[0]?.[0] ?? ""),
    files: new WorkflowFiles(),
    overrides: {},
    workflow: null,
  };
}

const labelsAt = (request: Request) => completeTemplate(request)?.map(({ label }) => label);
const HEAD = "tracker: { kind: local }\nvars:\n  env: prod\n  team: [{ lead: ann }]\n";
const inYaml = (rest: string) => requestIn({ "WORKFLOW.yaml": HEAD + rest });
const inBody = (body: string) => requestIn({ "WORKFLOW.md": `---\n${HEAD}---\n${body}` });
const inStep = (line: string) =>
  inYaml(`steps:\n  - fix: { prompt: Fix it. }\n  - test:\n      ${line}\n  - last: { run: x }\n`);

describe("completion while the template does not parse", () => {
  test.each([
    ["{{ attempt.‸", ["number", "prior_failure_reason"]],
    ["{{ oops | }} {% if %} {{ open\n{{- attempt.nu‸", ["number", "prior_failure_reason"]],
    ["{{ issue.labels.‸", ["size", "length", "first", "last"]],
    ["{{ issue.labels[0].‸ }}", ["name"]],
    ["{% for b in issue.blocked_by %}{% if b.‸", ["id", "identifier", "state"]],
    ["{% assign t = team | first %}{{ t.‸", ["lead"]],
    ["{% liquid\n  for t in team\n    echo t.‸", ["lead"]],
    ["{% raw %}{{ x }}{% endraw %}{{ team.first.‸", ["lead"]],
    ["{% raw %}{{ issue.‸", []],
    ["{% raw %}{% ‸", ["endraw"]],
    ["{% comment %}{{ ‸", []],
    ['{{ env | default: "issue.‸', []],
    ["{{ env }} issue.‸", []],
    ["{% assign ‸", []],
    ["{% for t in team | ‸", []],
  ])("in the prompt %j", (body, labels) => {
    expect(labelsAt(inBody(body))).toEqual(labels);
  });

  test("a loop's variable ends with the loop, and an assigned one does not", () => {
    const loop = "{% capture c %}{% endcapture %}{% for t in team %}{% assign a = 1 %}";
    const own = (rest: string) => labelsAt(inBody(loop + rest))?.filter((name) => /^(.|forloop)$/.test(name));
    expect(own("{{ ‸")).toEqual(["c", "a", "t", "forloop"]);
    expect(own("{% else %}{{ ‸")).toEqual(["c", "a"]);
    expect(own("{% endfor %}{{ ‸")).toEqual(["c", "a"]);
  });

  test("the tags are the engine's, and those of the open block", () => {
    expect(labelsAt(inBody("{% if env %}{% ‸"))).toEqual(expect.arrayContaining(["endif", "elsif", "for"]));
    for (const tag of ["endif", "include", "break"]) expect(labelsAt(inBody("{% ‸"))).not.toContain(tag);
  });

  test.each([
    ["when: steps.‸", ["fix"]],
    ['when: "steps.fix.‸', ["status", "output"]],
    ["when: \"'a' == '{{ steps.‸\"", ["fix"]],
    ["when: 'env == ''steps.‸'", []],
    ['when: "env == \\"a\\" and (team | first).‸"', ["lead"]],
    ["when: env ‸", []],
    ["when: issue.title.‸", ["startswith", "endswith", "lower", "upper", "strip", "replace", "split"]],
    ["run: |\n        cat <<EOF\n        x\n        EOF\n        eval {{ ‸", []],
    ["run: |\n        cat <<EOF\n        {{ steps.‸\n        EOF", ["fix"]],
    ["run: echo {{ steps.‸", ["fix"]],
    ["run: docker ps -f '{{.‸", []],
    ["run: echo {% if ‸", []],
    ["run: eval {{ ‸", []],
    ['run: "{{ issue.‸ }} x"', ["number", "priority"]],
    ["prompt: |\n        One.\n        {{ steps.‸", ["fix"]],
    ["skip-if: { file-contains: { text: '{{ steps.‸", ["fix"]],
    ["prompt: Go.\n      agent:\n        - when: steps.‸", ["fix"]],
    ["template: false\n      run: echo {{ steps.‸", undefined],
    ["on_reject: f‸", undefined],
  ])("in a step with %j", (line, labels) => {
    expect(labelsAt(inStep(line))).toEqual(labels);
  });

  test("a hook sees its event's payload before it has a command", () => {
    expect(labelsAt(inYaml("hooks:\n  - event: turn_end\n    when: usage.‸"))).toContain("total_tokens");
    expect(labelsAt(inYaml("hooks:\n  paused:\n    when: ‸"))).toContain("until");
  });

  test("in TOML", () => {
    const labels = (text: string) => labelsAt(requestIn({ "WORKFLOW.toml": text }));
    expect(labels('prompt = """\n{{ attempt.‸')).toContain("number");
    expect(labels('[[meta.steps]]\nname = "a"\nrun = "x"\n[[meta.steps]]\nname = "b"\nwhen = "steps.‸')).toEqual(["a"]);
  });

  test("a skill is offered what all its uses have", () => {
    const workflow = "steps: { a: { run: x }, b: { skill: judge }, c: { skill: judge } }";
    expect(labelsAt(requestIn({ "WORKFLOW.yaml": workflow, "skills/judge.md": "{{ steps.‸" }))).toEqual(["a"]);
    expect(labelsAt(requestIn({ "WORKFLOW.yaml": HEAD, "skills/new.md": "{{ ‸" }))).toContain("env");
  });

  test("the whole name at the cursor is replaced", () => {
    const [first] = completeTemplate(inStep('prompt: "😀\\n\\"{{ issue.ti‸tel-}}"')) ?? [];
    expect(first?.span.file.text.substr(first.span.offset, first.span.length)).toBe("titel");
  });

  test("blocks nested past the parser's reach still leave the scope", () => {
    expect(labelsAt(inBody(`${"{% if env %}".repeat(5000)}{{ ‸`))).toContain("env");
  });

  test("no text makes it throw", () => {
    const pieces =
      "{{ }} {% %} for if else endfor endif raw liquid capture assign x in = team . | [ ] ( ) ' \" \\ - \n".split(" ");
    const text = fc
      .array(fc.constantFrom(...pieces, " "), { maxLength: 14, size: "max" })
      .map((parts) => parts.join(""));
    const base = inYaml(CURSOR);
    fc.assert(
      fc.property(fc.constantFrom("prompt", "run", "when"), text, (key, typed) => {
        const whole = `${HEAD}steps:\n- a:\n    ${key}: |\n      ${typed.replaceAll("\n", "\n      ")}`;
        const request = { ...base, file: { ...base.file, text: whole }, offset: whole.length };
        for (const { span } of completeTemplate(request) ?? []) expect(span.offset + span.length).toBe(whole.length);
        hoverTemplate(request);
      }),
      { seed: 19, numRuns: 80 },
    );
  });
});

describe("what is offered is what check accepts", () => {
  const SPELLINGS = {
    "WORKFLOW.yaml": (settings: object) => toYaml(settings),
    "WORKFLOW.md": (settings: object) => `---\n${toYaml(settings, { defaultStringType: "QUOTE_DOUBLE" })}---\n`,
    "WORKFLOW.toml": (settings: object) => toToml({ meta: settings }),
  };
  const step = (body: object) => ({ steps: [{ a: { prompt: "x" } }, { b: body }, { c: { run: "x" } }] });
  const NAMES = [
    "issue",
    "env",
    "task_title",
    "workflow_dir",
    "event",
    "until",
    "usage",
    "a",
    "b",
    "c",
    "number",
    "title",
  ];

  test.each([
    ["WORKFLOW.yaml", step({ prompt: "{{ ‸ }}" })],
    ["WORKFLOW.md", step({ prompt: "{{ issue.‸ }}" })],
    ["WORKFLOW.toml", step({ prompt: "{{ steps.‸.output }}" })],
    ["WORKFLOW.md", step({ run: "x", when: "steps.‸.status == 'failed'" })],
    ["WORKFLOW.toml", step({ prompt: "x", agent: [{ when: "not ‸", use: "worker" }, { use: "worker" }] })],
    ["WORKFLOW.yaml", step({ run: "x", skip_if: { file_exists: "{{ steps.‸.output }}" } })],
    ["WORKFLOW.yaml", step({ run: "python -c {{ issue.‸ }}" })],
    ["WORKFLOW.toml", { verify: "echo {{ ‸ }}" }],
    ["WORKFLOW.md", { hooks: { turn_end: "echo {{ ‸ }}" } }],
    ["WORKFLOW.toml", { hooks: [{ event: "paused", command: "x", when: "‸" }] }],
    ["WORKFLOW.yaml", { ...step({ run: "x" }), hooks: { before_run: "echo {{ steps.‸ }}" } }],
    ["WORKFLOW.yaml", { ...step({ run: "x" }), hooks: { after_run: "echo {{ steps.‸ }}" } }],
  ] as const)("%s with %j", (name, settings) => {
    const text = SPELLINGS[name]({ tracker: { kind: "local" }, vars: { env: "prod" }, ...settings });
    const request = requestIn({ [name]: text });
    const offered = labelsAt(request) ?? ["(not a template)"];
    const accepted = [...new Set([...offered, ...NAMES])].filter((label) => {
      writeFiles(join(request.workflowPath, ".."), { [name]: text.replace(CURSOR, label) });
      return loadWorkflowFile(request.workflowPath).workflow !== null;
    });
    expect(accepted).toEqual(offered);
  });

  test.each([
    ['prompt: "{{ env | ‸ }}"', /unknown filter/],
    ["run: echo {{ env | ‸ }}", /unknown filter/],
    ["when: env | ‸", /unknown filter/],
    ["when: env is ‸", /unknown test/],
  ])("check knows each name offered at %j", (line, unknown) => {
    const request = inStep(line);
    const refusals = (labels: readonly string[]) => {
      const steps = labels.map((label) => `  - s_${label}:\n      ${line.replace(CURSOR, label)}\n`).join("");
      writeFiles(join(request.workflowPath, ".."), { "WORKFLOW.yaml": `${HEAD}steps:\n${steps}` });
      return loadWorkflowFile(request.workflowPath).problems.filter(({ message }) => unknown.test(message));
    };
    expect(refusals(labelsAt(request) ?? ["none_offered"])).toEqual([]);
    expect(refusals(["made_up"])).toHaveLength(1);
  });
});

describe("meanings", () => {
  const unexplained = (request: Request) => {
    const offered = completeTemplate(request) ?? [];
    expect(offered).not.toEqual([]);
    return offered.filter(({ documentation, detail }) => !documentation || !detail).map(({ label }) => label);
  };

  test.each([
    ...[
      "",
      "issue.",
      "issue.labels.",
      "issue.labels[0].",
      "issue.blocked_by[0].",
      "attempt.",
      "steps.",
      "steps.fix.",
      "env | ",
    ].map((typed) => `prompt: "{{ ${typed}‸"`),
    'prompt: "{% for t in team %}{{ forloop.‸"',
    'prompt: "{% tablerow t in team %}{{ tablerowloop.‸"',
    ...["for t in team", "if env", "case env"].map((tag) => `prompt: "{% ${tag} %}{% ‸"`),
    "when: env | ‸",
    "when: env is not ‸",
  ])("all that is offered at %j has one", (line) => {
    expect(unexplained(inStep(line))).toEqual([]);
  });

  test("every field of every payload has one", () => {
    for (const event of operations().filter((name) => name !== "create_review")) {
      expect(unexplained(inYaml(`hooks:\n  ${event}: echo {{ ‸`))).toEqual([]);
    }
    expect(unexplained(inYaml("hooks:\n  turn_end: echo {{ totals.‸"))).toEqual([]);
  });

  test.each([
    ["{{ issue.prio‸rity }}", "`priority`: number or null\n\nThe issue's priority, a whole number."],
    ["{{ ‸env }}", '`env`: text\n\nFrom the workflow\'s variables.\n\n```json\n"prod"\n```'],
    ["{{ env | upcase‸ }}", "`upcase`: filter\n\nThe text in upper case."],
    ["{% for env in team %}{{ e‸nv }}", "`env`: map\n\nA variable of this template."],
    ["{{ issue.ti‸tel }}", undefined],
    ["The e‸nv.", undefined],
  ])("hover at %j", (body, text) => {
    expect(hoverTemplate(inBody(body))?.text).toBe(text);
  });
});

describe("definition", () => {
  /** The definition's line, with brackets around it. */
  const definedAt = (request: Request) => {
    const span = defineTemplate(request);
    if (span === undefined) return undefined;
    const { file, offset, length } = span;
    const marked = `${file.text.slice(0, offset)}«${file.text.substr(offset, length)}»${file.text.slice(offset + length)}`;
    return /^.*«.*$/m.exec(marked)?.[0].trim();
  };

  test.each([
    ["when: e‸nv", "«env»: prod"],
    ["run: echo {{ team[0].le‸ad }}", "team: [{ «lead»: ann }]"],
    ["when: steps.f‸ix.status", "- «fix»: { prompt: Fix it. }"],
    ['prompt: "{% assign env = 1 %}{{ e‸nv }}"', 'prompt: "{% assign «env» = 1 %}{{ env }}"'],
    ['prompt: "\\"{% for t in team %}{{ ‸t', 'prompt: "\\"{% for «t» in team %}{{ t'],
    ["when: is‸sue", undefined],
  ])("of %j", (line, expected) => {
    expect(definedAt(inStep(line))).toBe(expected);
  });

  test("leads from a skill into a TOML workflow", () => {
    const workflow =
      '[meta.vars]\nenv = 1\n[[meta.steps]]\nname = "a"\nrun = "x"\n[[meta.steps]]\nname = "b"\nskill = "s"\n';
    const from = (skill: string) => definedAt(requestIn({ "WORKFLOW.toml": workflow, "skills/s.md": skill }));
    expect(from("{{ en‸v }}")).toBe("«env» = 1");
    expect(from("{{ steps.a‸ }}")).toBe('«name» = "a"');
  });
});
