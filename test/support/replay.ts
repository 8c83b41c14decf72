import { join } from "node:path";
import { expect } from "vitest";
import { locateStore } from "../../src/store/location.ts";
import { counted } from "./project.ts";

/** The file of the project's store. */
export function storeOf({ dir, env }) {
  return locateStore(join(dir, "WORKFLOW.md"), env, () => {});
}

/** What `rostrum replay` says of the one issue that has run. */
export async function replayed(where, ...args) {
  const { issues } = await where.json("replay", ...args);
  expect(issues).toHaveLength(1);
  return issues[0];
}

/** Saves what `test --from` prints as the test file, and gives the case as `rostrum test` has then passed it. */
export async function passingCaseFrom(where, id = "R-1") {
  const made = await where.rostrum("test", "--from", id);
  expect(made.code, made.stdout + made.stderr).toBe(0);
  where.write({ "WORKFLOW.test.yaml": made.stdout });
  const { code, stdout, stderr } = await where.rostrum("test", "--json");
  expect(code, made.stdout + stdout + stderr).toBe(0);
  return JSON.parse(stdout).cases[0];
}

/** The names of the steps that ran in a case of `rostrum test --json`. */
export function stepsRunIn({ steps }) {
  return steps.filter(({ status }) => status !== "skipped").map(({ step }) => step);
}

/** With no edit, a replay finds no difference, and the case made from the issue's runs passes with this path. */
export async function expectReproduced(where, path, status = "succeeded") {
  const replay = await replayed(where);
  expect(replay).toMatchObject({ differs: false, differences: [] });
  const played = await passingCaseFrom(where, replay.issue);
  expect({ path: stepsRunIn(played), status: played.status }).toEqual({ path, status });
  return replay;
}

/** A shell command that fails the first time. */
export const failsOnce = (name) => `${counted(name)}; echo "time $((n))"; [ $n -gt 1 ]`;
