import { expect, test } from "vitest";
import { actionsOf } from "../../src/server/allowed-actions.ts";
import { resolveTracker } from "../../src/trackers/settings.ts";
import { issue } from "../support/scheduler.ts";

const REWORK = ["retry", "reject", "say"];

test.each([
  ["finished work", "Review", "Review", "complete", "open", ["accept", ...REWORK]],
  ["work that was closed unmerged", "Review", "Review", "complete", "closed", REWORK],
  ["merged work whose issue is still open", "Review", "Review", "complete", "merged", []],
  ["merged work whose issue Rostrum closed", "Done", "Done", "complete", "merged", []],
  ["unmerged work whose issue Rostrum closed", "Done", "Done", "complete", "open", ["accept", ...REWORK]],
  ["an issue that a person closed", "Review", "Done", "parked", undefined, []],
  ["a run of an issue that a person closed", "Review", "Done", "running", undefined, ["stop"]],
])("the page offers only the actions that suit %s", (_, success, state, status, landing, actions) => {
  const { settings: tracker } = resolveTracker({ kind: "linear", transitions: { success } });
  const card = { state, status, landing: landing && { state: landing, accepted: false } };
  expect(actionsOf(card, issue("A", { state }), { tracker })).toEqual(actions);
});
