import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { FULL_CASE, runCases, WORKFLOW } from "../support/cases.ts";
import { project } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const one = (keys) => `- { name: it, ${keys} }`;
const PRODUCTION = "vars: { environment: production }";

test("a case with every key passes", async () => {
  expect(await runCases(WORKFLOW, FULL_CASE)).toMatchObject({
    code: 0,
    ok: true,
    cases: [{ name: "a failing test goes back to the agent", ok: true, failures: [] }],
  });
});

test.each([
  ["given: { fix: { reply: Done } }", "status: succeeded, path: [fix, test, review]"],
  ["given: { fix: { blocked: no key } }", "status: parked, path: [fix]"],
  ["given: { fix: { error: crashed } }", "status: failed, path: [fix]"],
  ["given: { fix: { tokens: 1_001 } }", "status: parked, path: [fix]"],
  ["given: { review: { cost_usd: 5.5 } }", "status: parked"],
  ["given: { test: [{ say: Use tabs }] }", "prompts: { fix: { contains: Use tabs } }"],
  [`${PRODUCTION}, given: { fix: { files: { deployed.flag: } } }`, "status: succeeded, skipped: [deploy]"],
  ["given: { test: [{ exit: 1, output: 1.10 }] }", "prompts: { fix: { contains: [1.10], excludes: passed } }"],
  ["given: { test: { exit: 1 } }", "status: parked, skipped: []"],
  ["given: { review: [{ decision: reject, notes: Too long }] }", "prompts: { fix: { contains: Too long } }"],
  ["issue: { labels: [gated] }, given: { before_run: { exit: 1 } }", "status: failed, hooks: [before_run]"],
  ["issue: { labels: [wontfix] }", "status: skipped"],
  ["issue: { state: Done }", "path: []"],
  [PRODUCTION, "status: awaiting_approval, skipped: []"],
  [`${PRODUCTION}, files: { deployed.flag: "" }`, "skipped: [deploy]"],
  [`${PRODUCTION}, then: [approve]`, "status: succeeded, path: [fix, test, review, deploy]"],
  [`${PRODUCTION}, then: [{ reject: Not yet }]`, "prompts: { fix: { contains: Not yet } }"],
  ["given: { fix: [{ blocked: no key }] }, then: [retry]", "status: succeeded, path: [fix, fix, test, review]"],
  ["then: [{ check_failed: lint broke }]", "prompts: { fix: { contains: lint broke } }"],
  ["then: [{ conflict: a.txt, review: Rename it }]", "prompts: { fix: { contains: [a.txt, Rename it] } }"],
])("with %s, it holds that %s", async (keys, expected) => {
  const result = await runCases(WORKFLOW, one(`${keys}, expect: { ${expected} }`));
  expect(result.problems ?? result.cases[0].failures).toEqual([]);
  expect(result.stderr).toBe("");
});

test.each([
  ["expect: { status: parked }", "expect.status", "succeeded"],
  ["expect: { path: [fix, review, test] }", "expect.path", ["fix", "test", "review"]],
  ["expect: { path: [] }", "expect.path", ["fix", "test", "review"]],
  ["expect: { skipped: [] }", "expect.skipped", ["deploy"]],
  ["expect: { prompts: { fix: { contains: [Fix, Mend] } } }", "expect.prompts.fix.contains", "Fix A sample issue"],
  ["expect: { prompts: { fix: { excludes: sample } } }", "expect.prompts.fix.excludes", "Fix A sample issue"],
  ["expect: { agents: { fix: reviewer } }", "expect.agents.fix", "worker"],
  ["expect: { hooks: [] }", "expect.hooks", ["turn_end"]],
  ["then: [approve], expect: { status: succeeded }", "then.0", "R-1 is not waiting for approval"],
  // Each of the rest would otherwise pass because too little ran.
  [
    "given: { fix: { error: x } }, expect: { prompts: { review: { excludes: x } } }",
    "expect.prompts.review.excludes",
    null,
  ],
  ["given: { fix: { error: x } }, expect: { agents: { review: reviewer } }", "expect.agents.review", null],
  [
    "given: { fix: { error: x } }, then: [{ review: x }], expect: { path: [fix] }",
    "then.0",
    expect.stringContaining("not finished"),
  ],
  ["issue: { state: Tood }, expect: { skipped: [], hooks: [] }", "expect", expect.stringContaining("Tood")],
  ["issue: { state: Done }, then: [retry], expect: { path: [] }", "then.0", expect.stringContaining("Done")],
])("%s fails at %s", async (keys, key, actual) => {
  const failures = [{ key, actual, line: 1 }];
  expect(await runCases(WORKFLOW, one(keys))).toMatchObject({ code: 1, ok: false, cases: [{ ok: false, failures }] });
});

test("a template that fails on a case's data fails the case, unless that is expected", async () => {
  const workflow = "vars: { limits: { most: 1 } }\nsteps:\n  - a: { run: 'echo {{ limits.most }}' }";
  const cases = [{ skipped: [] }, { status: "template_render_error" }].map((expected, n) => ({
    name: `${n}`,
    vars: { limits: {} },
    expect: expected,
  }));
  expect((await runCases(workflow, cases)).cases.map(({ ok }) => ok)).toEqual([false, true]);
});

test.each([
  ["true", "fix, document"],
  ["{ step: fix }", "fix, fix"],
])("with `landing: %s`, a review leads to the prompts %s", async (landing, path) => {
  const workflow = `tracker: { kind: local }
landing: ${landing}
steps:
  - fix: { prompt: Fix it }
  - build: { run: make }
  - document: { prompt: Document it, when: "'docs' in issue.labels" }`;
  const { cases } = await runCases(workflow, one("then: [{ review: Rename it }], expect: { status: succeeded }"));
  const prompted = cases[0].steps.filter(({ prompt }) => prompt !== null);
  expect(prompted.map(({ step }) => step).join(", ")).toBe(path);
});

test.each([
  ["given: { deploy: { exit: 1 } }", "the run never gets to this outcome of deploy", 24],
  ["given: { test: [{ exit: 0 }, { exit: 1 }] }", "the run never gets to this outcome of test", 44],
])("%s gets a warning, unless the path is expected", async (keys, message, column) => {
  const { code, stderr } = await runCases(WORKFLOW, one(`${keys}, expect: { status: succeeded }`));
  expect(code).toBe(0);
  expect(stderr).toContain(`warning[unused_outcome]: ${message}`);
  expect(stderr).toContain(`WORKFLOW.test.yaml:1:${column}`);
  expect((await runCases(WORKFLOW, one(`${keys}, expect: { path: [fix, test, review] }`))).stderr).toBe("");
});

test("steps that never end fail the case", async () => {
  const { cases } = await runCases(WORKFLOW, one("given: { test: { say: Again } }, expect: { skipped: [] }"));
  expect(cases[0].failures).toMatchObject([{ key: "expect", actual: expect.stringContaining("had not ended") }]);
});

test("a failure shows its place, both values, and the run with the reason for each skip", async () => {
  const cases = `${one("expect: { status: succeeded }")}
- name: it deploys
  given: { test: [{ exit: 1 }] }
  expect:
    path: [fix, deploy]`;
  const { stdout } = await runCases(WORKFLOW, cases, { json: false });
  expect(stdout.replace(/--> .*\//, "--> ")).toMatchInlineSnapshot(`
    "ok   it
    FAIL it deploys

    FAIL it deploys
    error[failed_case]: other steps ran
     --> WORKFLOW.test.yaml:5:5
    5 |     path: [fix, deploy]
      |     ^^^^

      expected: [fix, deploy]
      got:      [fix, test, fix, test, review]

      The run:
        fix     succeeded  by worker
        test    failed     back to fix; \`touch "$OUT/test"\` exited with code 1
        fix     succeeded  by worker
        test    succeeded
        review  succeeded  by reviewer
        deploy  skipped    when: environment == 'production' is false
        end     succeeded

    2 cases: 1 passed, 1 failed
    "
  `);
});

test("control characters in names, notes and prompts are spelled out", async () => {
  const text = "a\x1b[2J\x9b\u202e\rb";
  const given = { review: [{ decision: "reject", notes: text }] };
  const cases = [
    { name: `${text}\nok   c`, issue: { title: text }, given, expect: { prompts: { fix: { excludes: text } } } },
  ];
  const { stdout } = await runCases(WORKFLOW, cases, { json: false });
  expect(stdout).toContain("FAIL a\\u001b[2J");
  expect(stdout).not.toMatch(/^ok/m);
  expect(["\x1b", "\x9b", "\u202e", "\r"].filter((each) => stdout.includes(each))).toEqual([]);
});

describe("--coverage", () => {
  test("lists what no case reaches, and does not fail for it", async () => {
    const { code, uncovered } = await runCases(WORKFLOW, FULL_CASE, { coverage: true });
    expect(code).toBe(0);
    expect(uncovered.map(({ kind, message }) => `${kind}: ${message}`)).toMatchInlineSnapshot(`
      [
        "way_back: review never sends the work back to fix",
        "step: the step deploy never runs",
        "condition: the \`when\` of deploy is never false",
        "condition: the \`when\` of the hook before_run is never true",
        "way_back: landing never sends the work back for conflicts",
      ]
    `);
  });

  test("is empty once the cases together reach everything", async () => {
    const rest = `- { name: a, ${PRODUCTION}, then: [approve], expect: { status: succeeded } }
- name: b
  issue: { labels: [gated] }
  given: { review: [{ decision: reject }] }
  then: [{ conflict: a.txt }]
  expect: { status: succeeded }`;
    expect(await runCases(WORKFLOW, FULL_CASE + rest, { coverage: true })).toMatchObject({ code: 0, uncovered: [] });
  });
});

describe("a workflow that needs --var", () => {
  const workflow = "steps:\n  - a: { when: target == 'eu', run: 'deploy {{ target }}' }";
  const runs = { name: "eu", vars: { target: "eu" }, expect: { path: ["a"] } };
  const other = (vars) => ({ name: "other", vars, expect: { path: [] } });

  test("takes it from each case, or else from the flag", async () => {
    expect(await runCases(workflow, [runs, other({ target: "us" })])).toMatchObject({ code: 0 });
    expect(await runCases(workflow, [runs, other()], { var: ["target=us"] })).toMatchObject({ code: 0 });
  });

  test.each([
    [[runs, other({ targte: "eu" })], "the workflow has no variable `targte`; did you mean `target`?"],
    [[runs, other()], "the workflow needs `target`"],
    [[other()], "unknown variable `target`"],
  ])("refuses %j", async (cases, message) => {
    expect((await runCases(workflow, cases)).problems[0].message).toContain(message);
  });
});

test("the command exits 0, 1 or 2, and starts nothing, needs no secret and writes nothing", async () => {
  const spy = '#!/bin/sh\n: > "$OUT/started"\n';
  const PATH = scratch({ git: spy, claude: spy, bash: spy, sh: spy });
  const workflow = WORKFLOW.replace("kind: local", "kind: github, provider: { repo: a/b, token: $UNSET }");
  const files = {
    "WORKFLOW.yaml": `${workflow}pull_request: true\n`,
    "skills/careful.md": "Judge it.",
    ".git/HEAD": "",
  };
  const it = project({ ...files, "WORKFLOW.test.yaml": FULL_CASE }, { git: false, env: { PATH } });
  const everything = () => readdirSync(it.base, { recursive: true }).sort();
  const before = everything();

  expect(await it.rostrum("test", "--coverage")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("1 passed"),
  });
  it.write({ "WORKFLOW.test.yaml": one("expect: { status: parked }") });
  expect(await it.rostrum("test", "WORKFLOW.test.yaml")).toMatchObject({ code: 1, stderr: "" });
  it.write({ "WORKFLOW.test.yaml": one("expect: { path: [fxi] }") });
  const { code, stdout } = await it.rostrum("test", "--json");
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 2, problems: [{ code: "unknown_step", line: 1 }] });
  expect(everything()).toEqual(before);
});
