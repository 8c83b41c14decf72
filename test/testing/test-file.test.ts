import { describe, expect, test } from "vitest";
import { FULL_CASE, runCases, WORKFLOW } from "../support/cases.ts";

const SOUND = "- { name: a, expect: { status: succeeded } }\n";
const described = ({ problems }) => problems?.map(({ line, message }) => `${line}: ${message}`);

test.each([
  ["issue:", "isue:", 2, "unknown key `isue`; did you mean `issue`?"],
  ["labels:", "lables:", 2, "did you mean `labels`?"],
  ["labels: [bug]", "labels: bug", 2, "`issue.labels` must be a list"],
  ["labels: [bug]", "body: a, description: b", 2, "keep one"],
  ["environment:", "enviroment:", 3, "did you mean `environment`?"],
  ["fix: { reply", "fxi: { reply", 6, "there is no step `fxi`; did you mean `fix`?"],
  ["fix: { reply", "before_rum: { reply", 6, "did you mean `before_run`?"],
  ["fix: { reply", "turn_end: { reply", 6, "no hook on `turn_end` can stop a run"],
  ["fix: { reply: Fixed it. }", "reply: Fixed it.", 6, "`reply` belongs under a step's name in `given`"],
  ["{ reply: Fixed it. }", "", 6, "`given.fix` must be a map"],
  ["reply:", "replu:", 6, "did you mean `reply`?"],
  ["reply: Fixed it.", "exit: 1", 6, "`exit` does not apply to `fix`"],
  ["exit: 1,", "decision: reject,", 7, "`decision` does not apply to `test`"],
  ["exit: 1,", "exit: 256,", 7, "must be at most 255"],
  ["accept", "acept", 8, "did you mean `accept`?"],
  ["check_failed", "checks_failed", 10, "did you mean `check_failed`?"],
  ["{ review: Please rename it. }", "aprove", 11, "did you mean `approve`?"],
  ["{ review: Please rename it. }", "{ approve: true }", 11, "write `- approve`"],
  ["{ review: Please rename it. }", "{ review: }", 11, "`review` has no value"],
  ["{ review: Please rename it. }", "{}", 11, "an item of `then` has"],
  ["expect:", "expected:", 12, "did you mean `expect`?"],
  ["succeeded", "suceeded", 13, "did you mean `succeeded`?"],
  ["succeeded", "", 13, "`status` has no value"],
  ["status: succeeded", "then: [approve]", 13, "`then` belongs at the top of a case"],
  ["path: [fix,", "path: [fixx,", 14, "did you mean `fix`?"],
  ["[deploy]", "[delpoy]", 15, "did you mean `deploy`?"],
  ["prompts: { fix", "prompts: { fxi", 16, "did you mean `fix`?"],
  ["prompts: { fix", "prompts: { test", 16, "runs a command"],
  ["contains:", "contain:", 16, "did you mean `contains`?"],
  ["{ contains: Please rename it. }", "{}", 16, "this expects nothing"],
  ["contains: Please rename it.", 'contains: ""', 16, "must not be empty"],
  ["contains: Please rename it.", "excludes: []", 16, "excludes"],
  ["fix: worker", "fix: wroker", 17, "did you mean `worker`?"],
  ["    hooks:", "  hooks:", 18, "`hooks` belongs under `expect`"],
  ["[turn_end]", "[turn_ned]", 18, "did you mean `turn_end`?"],
])("%j as %j is the one problem, on line %i", async (right, wrong, line, message) => {
  const { problems } = await runCases(WORKFLOW, FULL_CASE.replace(right, wrong));
  expect(problems).toMatchObject([{ severity: "error", line, message: expect.stringContaining(message) }]);
});

test.each([
  ["", /^1: the file has no cases/],
  ["# Soon.\n", /^1: the file has no cases/],
  [`${SOUND}- name: b`, /^2: this case expects nothing/],
  ["- { name: a, expect: {} }", /^1: this case expects nothing/],
  ["- { name: a, expect: { prompts: {}, agents: {} } }", /^1: this case expects nothing/],
  [`${SOUND}- expect: { path: [] }`, /^2: `name` is missing/],
  [`${SOUND}- just words`, /^2: this item must be a map/],
  [SOUND + SOUND, /^2: another case has this name/],
  [`cases:\n${SOUND}`, /^1: the file must be a list/],
  [`${SOUND}---\n${SOUND}`, /^2: this starts a second YAML document/],
  ["- name: a\n  expect: { path: [] }\n  expect: { skipped: [deploy] }", /^3: .*must be unique/],
  ["- name: a\n\texpect: { path: [] }", /^2: .*tab/i],
  ["- name: a\n\u00a0\u00a0expect: { path: [] }", /^2: .*no-break/],
  [`\`\`\`yaml\n${SOUND}\`\`\``, /^1: .*remove the ``` lines/],
  [Buffer.from(`\ufeff${SOUND}`, "utf16le"), /save it as UTF-8/],
  [null, /there is no file .*WORKFLOW.test.yaml; write one/],
])("the file %j is refused", async (text, message) => {
  expect(described(await runCases(WORKFLOW, text))).toEqual([expect.stringMatching(message)]);
});

test("a file past the limit is refused", async () => {
  expect(described(await runCases(WORKFLOW, SOUND.padEnd(1_100_000, "#")))).toEqual([expect.stringContaining("limit")]);
});

test("what the workflow has no part for is refused", async () => {
  const cases = "- name: a\n  issue: { title: b }\n  then: [{ review: c }]\n  expect: { path: [a] }";
  expect(described(await runCases("steps: [{ a: { run: make } }]", cases))).toEqual([
    "2: the workflow is standalone, so it has no issue",
    "3: `review` needs `landing` in the workflow",
  ]);
});

test("a file whose name is close to one that `skip-if` looks for gets a warning", async () => {
  const { code, stderr } = await runCases(WORKFLOW, FULL_CASE.replace("deployed.flag", "deploied.flag"));
  expect(code).toBe(0);
  expect(stderr).toContain("did you mean `deployed.flag`?");
});

describe("as people save it", () => {
  test.each([
    ["a byte order mark and CRLF", `\ufeff${FULL_CASE.replaceAll("\n", "\r\n")}`],
    ["markers around the document", `# Cases\n---\n${FULL_CASE}...\n`],
    ["an indent throughout", FULL_CASE.replace(/^/gm, "  ")],
    ["capitals and hyphens in keys", FULL_CASE.replace("expect:", "Expect:").replace("check_failed", "check-failed")],
  ])("a file with %s is read alike", async (_what, text) => {
    expect((await runCases(WORKFLOW, text)).cases).toEqual((await runCases(WORKFLOW, FULL_CASE)).cases);
  });

  test("any number of cases can share an anchor, and a merged key can be replaced", async () => {
    const first = "- &first { name: first, expect: { status: succeeded } }\n";
    const copies = Array.from({ length: 120 }, (_, n) => `- { <<: *first, name: copy ${n} }\n`).join("");
    const { cases } = await runCases(
      WORKFLOW,
      `${first}${copies}- { <<: *first, name: z, given: { test: { exit: 1 } } }`,
    );
    expect(cases.map(({ ok }) => ok)).toEqual([...Array(121).fill(true), false]);
  });

  test("anchors that multiply without bound are refused", async () => {
    const levels = Array.from({ length: 12 }, (_, n) => `- &a${n + 1} [${Array(9).fill(`*a${n}`)}]\n`);
    expect(described(await runCases(WORKFLOW, `- &a0 [x]\n${levels.join("")}`))).toEqual([
      expect.stringMatching(/alias/),
    ]);
  });

  test.each(["WORKFLOW.test.yml", "workflow.Test.YAML"])("%s is found, and can be named", async (name) => {
    const files = { [name]: SOUND };
    expect(await runCases(WORKFLOW, null, { files })).toMatchObject({ code: 0 });
    expect(await runCases(WORKFLOW, null, { files, name })).toMatchObject({ code: 0 });
  });

  test.each([
    [".", "WORKFLOW.test.yml", "put all the cases in one file"],
    ["other.test.yaml", "other.test.yaml", "there is no workflow of this name"],
  ])("with %s named, %s is not passed over in silence", async (name, file, message) => {
    const result = await runCases(WORKFLOW, SOUND, { name, files: { [file]: SOUND } });
    expect(described(result)).toEqual([expect.stringContaining(message)]);
  });
});
