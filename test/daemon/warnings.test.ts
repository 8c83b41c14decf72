import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { noteRecovery, Warnings, warningsInForce } from "../../src/daemon/warnings.ts";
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
  const store = openStore(join(scratch(), "store.db"), () => {});
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => {
    vi.useRealTimers();
    store.close();
  });
  const warnings = new Warnings(store, (issue, warning) => store.journal.append(issue, warning));
  store.journal.subscribe((event) => warnings.onEvent(event));
  function storedAfter(minutes) {
    const seq = store.journal.lastSeq();
    vi.advanceTimersByTime(minutes * 60_000);
    for (const subject of ["poll", "survey"]) warnings.warn(null, subject, subject);
    return store.journal.eventsAfter(seq).map(({ subject }) => subject);
  }
  warnings.noteRecovery("poll");
  expect([storedAfter(0), storedAfter(1)]).toEqual([["poll", "survey"], []]);
  warnings.noteRecovery("poll");
  expect([storedAfter(4), storedAfter(6), storedAfter(5)]).toEqual([["poll"], ["survey"], ["poll"]]);
});
