import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { seeded } from "../support/git-scenario.ts";
import { project } from "../support/project.ts";
import { passingCaseFrom, replayed } from "../support/replay.ts";
import { writeFiles } from "../support/scratch.ts";
import { scenarios, withRealErrors } from "../support/workflow-scenario.ts";

/** `CASES=200 SEED=7` tries more. */
const CASES = Number(process.env.CASES ?? 15);

test(
  "`rostrum test` and a real run take the same path, send the same prompts and end alike",
  () => fc.assert(fc.asyncProperty(scenarios(), compare), seeded(1, CASES)),
  CASES * 30_000,
);

async function compare({ files, scripts, answers, testCase }) {
  const where = project(files);
  writeFiles(where.out, scripts);
  const { status, lastRun, happenings } = await runForReal(where, testCase, answers);
  const hooks = callsIn(where.trace("hooks")).map(({ step }) => step);
  const events = await where.events();
  const skipped = events.filter((event) => event.type === "step_finished" && event.status === "skipped");
  const path = events.filter(({ type }) => type === "step_started");
  const names = (list) => list.map(({ step }) => step);

  const written = {
    ...testCase,
    given: withRealErrors(testCase.given, where.trace),
    // biome-ignore lint/suspicious/noThenProperty: it is a key of the test file.
    then: happenings,
    expect: { status, path: names(path), skipped: names(skipped), hooks },
  };
  where.write({ "WORKFLOW.test.yaml": stringify([written], { aliasDuplicateObjects: false }) });
  const { cases, problems } = await where.json("test");
  expect(problems).toBeUndefined();
  expect(cases[0].failures).toEqual([]);
  expect(turnsOf(cases[0])).toEqual(turnsReceived(where));

  const replay = await replayed(where);
  expect(replay).toMatchObject({ differs: false, differences: [] });
  const fromRuns = await passingCaseFrom(where, replay.issue);
  expect(fromRuns.status).toBe(lastRun);
}

/** Runs the workflow, and again after each answer. Gives how it ended, and the answers as a case's `then`. */
async function runForReal(where, { issue, vars = {} }, answers) {
  if (issue) await where.issue(issue.title, ...issue.labels.flatMap((label) => ["--label", label]));
  async function run() {
    const flags = Object.entries(vars).flatMap(([name, value]) => ["--var", `${name}=${value}`]);
    const report = await where.json("run", ...flags);
    expect(report.runs, JSON.stringify(report)).toHaveLength(1);
    return report.runs[0].status;
  }
  const happenings = [];
  let lastRun = await run();
  let status = lastRun;
  for (const yes of answers) {
    const waits = status === "awaiting_approval";
    // A standalone file's next run starts afresh.
    if (!waits && (!issue || (yes && status === "succeeded"))) break;
    const action = yes ? (waits ? "approve" : "retry") : "reject";
    const notes = `Not so, ${happenings.length}.`;
    const { code, stdout } = await where.rostrum(action, ...(issue ? ["R-1"] : []), ...(yes ? [] : ["--notes", notes]));
    if (code !== 0) break;
    happenings.push(yes ? action : { reject: notes });
    // A rejection that no step can answer parks the issue at once.
    const parked = stdout.includes("is parked");
    if (!parked) lastRun = await run();
    status = parked ? "parked" : lastRun;
  }
  return { status, lastRun, happenings };
}

function callsIn(log) {
  return [...log.matchAll(/(.*?)\0(.*?)\0(.*?)\0/gs)].map(([, agent, step, prompt]) => ({ agent, step, prompt }));
}

/** A test has no work to show its reviewers. */
function withoutDiff({ agent, step, prompt }) {
  return { agent, step, prompt: prompt.replace(/## The changes\n\n<(data-\w+)>.*?<\/\1>\n\n/s, "") };
}

function turnsReceived(where) {
  return callsIn(where.trace("calls"))
    .filter(({ agent }) => agent !== "command")
    .map(withoutDiff);
}

function turnsOf({ steps }) {
  return steps
    .filter(({ prompt }) => prompt !== null)
    .flatMap((entry) => Array(Number(/gave no verdict in (\d+) tries/.exec(entry.reason)?.[1] ?? 1)).fill(entry))
    .map(withoutDiff);
}
