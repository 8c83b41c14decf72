// The test files that Rostrum itself hands out: those of `init`, the examples and the manual.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { REVIEWER_NAMES, TRACKER_NAMES } from "../../src/cli/init/choices.ts";
import { parseRemote } from "../../src/cli/init/remote.ts";
import { agentsText, workflowText } from "../../src/cli/init/scaffold.ts";
import { testFileText } from "../../src/cli/init/test-cases.ts";
import { testFileJsonSchema } from "../../src/testing/json-schema.ts";
import { FULL_CASE, runCases, runTests } from "../support/cases.ts";
import { example, examplePaths } from "../support/examples.ts";
import { project, ROOT } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const validate = new Ajv({ strictTypes: false }).compile(testFileJsonSchema());
const schemaErrors = (text) => (validate(parse(text)) ? [] : validate.errors);

async function expectToPass(files) {
  const result = await runTests(scratch({ ".git/HEAD": "", ...files }));
  expect(result.problems ?? result.cases.flatMap(({ failures }) => failures)).toEqual([]);
  expect(result.stderr).toBe("");
  expect(schemaErrors(files["WORKFLOW.test.yaml"])).toEqual([]);
}

test.each(examplePaths(/WORKFLOW\.\w+$/))("%s has cases that pass", (path) => expectToPass(example(join(path, ".."))));

const CHOICES = TRACKER_NAMES.flatMap((tracker) =>
  REVIEWER_NAMES.flatMap((reviewer) => ["none", "make test"].map((verify) => ({ tracker, reviewer, verify }))),
);

// The worker, the setup, the format and the sandbox change no step, so they only take turns.
test.each(CHOICES.map((choices, n) => [choices, n]))("init's cases pass for %j", (chosen, n) => {
  const choices = { ...chosen, worker: REVIEWER_NAMES[n % 3], setup: n % 5 < 2 ? "none" : "make deps" };
  const remote = parseRemote(`https://${choices.tracker}.com/acme/widgets.git`);
  const found = {
    remote,
    definedAgents: null,
    toolchain: {},
    sandbox: { failure: n % 7 < 3 ? null : "no", hosts: [] },
  };
  const [name, format] = n % 3 === 0 ? ["WORKFLOW.yaml", "yaml"] : ["WORKFLOW.md", "markdown"];
  return expectToPass({
    [name]: workflowText(format, choices, found),
    "agents.toml": agentsText(choices, found),
    "WORKFLOW.test.yaml": testFileText(choices),
  });
});

test("init names the test file after the workflow", async () => {
  const { json } = project({});
  expect((await json("init", "-f", "team.yaml")).written).toContainEqual(expect.stringMatching(/team\.test\.yaml$/));
  expect(await json("test", "team.yaml")).toMatchObject({ ok: true, cases: { length: 3 } });
});

test("the manual's cases pass, and its reports are what the command prints", async () => {
  const page = readFileSync(join(ROOT, "docs/testing.md"), "utf8");
  const [workflow, cases, failure, coverage] = [...page.matchAll(/^```.*\n([\s\S]*?)^```/gm)].map(([, text]) => text);
  await expectToPass({ "WORKFLOW.yaml": workflow, "WORKFLOW.test.yaml": cases });
  expect((await runCases(workflow, cases, { json: false, coverage: true })).stdout).toContain(coverage);
  const { stdout } = await runCases(workflow, cases.replace("[release]", "[relase]"), { json: false });
  expect(stdout.replace(/--> .*\//, "--> ")).toContain(failure);
});

test("the schema takes every key, and refuses a misspelt one", () => {
  expect(schemaErrors(FULL_CASE)).toEqual([]);
  expect(schemaErrors(FULL_CASE.replace("contains", "contain"))).not.toEqual([]);
});
