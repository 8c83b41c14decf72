import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { noteRecovery, RecentWarnings, warningsInForce } from "../../src/daemon/warnings.ts";
import { openStore } from "../../src/store/store.ts";
import { scratch } from "../support/scratch.ts";

test("a warning holds until its subject recovers, or it fails to recur", () => {
  const store = openStore(join(scratch(), "store.db"), () => {});
  onTestFinished(() => store.close());
  const warn = (message, subject) => store.journal.append(null, { type: "warning", message, subject });
  const inForce = (minutes = 0) => warningsInForce(store, Date.now() + minutes * 60_000).map(({ message }) => message);
  warn("down", "poll");
  warn("the clock stepped back");
  warn("slow", "poll");
  warn("down", "poll");
  warn("no forge", "survey");
  expect(inForce()).toEqual(["the clock stepped back", "slow", "down", "no forge"]);

  noteRecovery(store, "poll");
  noteRecovery(store, "poll");
  expect(store.journal.latestDaemonEvents("recovered", 9)).toMatchObject([{ subject: "poll", message: "down" }]);
  warn("down", "poll");
  expect(inForce()).toEqual(["the clock stepped back", "no forge", "down"]);
  expect(inForce(12)).toEqual([]);
});

test("a warning that recurs is stored again after ten minutes, or once its subject has recovered", () => {
  const recent = new RecentWarnings();
  const admitted = (minutes) =>
    ["poll", "survey"].filter((subject) => recent.admit(subject, subject, minutes * 60_000));
  expect([admitted(0), admitted(1)]).toEqual([["poll", "survey"], []]);
  recent.forget("poll");
  expect([admitted(5), admitted(11), admitted(16)]).toEqual([["poll"], ["survey"], ["poll"]]);
});
