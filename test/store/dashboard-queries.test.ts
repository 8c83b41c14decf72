import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { timelineView } from "../../src/server/timeline-view.ts";
import { openStore } from "../../src/store/store.ts";
import { scratch } from "../support/scratch.ts";

function opened() {
  const store = openStore(join(scratch(), "store.db"), () => {});
  onTestFinished(() => store.close());
  return store;
}

const issue = (id, state = "Todo") => ({ id, identifier: id, title: id, state, url: null });

test("a stored issue has its labels from the local tracker, or else from its last run", () => {
  const { journal, dashboard, localIssues } = opened();
  localIssues.save({ ...issue("R-1"), number: 1, labels: ["bug"], blocked_by: [] });
  for (const id of ["R-1", "E-1", "E-2"]) journal.append(issue(id), { type: "issue_saved", issue: issue(id) });
  for (const labels of [["old"], ["new"]])
    journal.append(issue("E-1"), { type: "issue_read", issue: { ...issue("E-1"), labels } });
  expect(dashboard.storedIssues()).toMatchObject([
    { local: { id: "R-1" }, labels: ["bug"] },
    { local: null, labels: ["new"] },
    { local: null, labels: [] },
  ]);
  expect(dashboard.storedIssues(["E-2"])).toMatchObject([{ record: { issue: { id: "E-2" } } }]);
});

test("the timeline outlives the transcript, which is kept for 30 days", () => {
  const store = opened();
  const names = { step: "fix", agent: "worker" };
  for (const event of [
    { type: "attempt_started", attempt: 1, reason: null },
    { type: "step_started", step: "fix" },
    { type: "turn_started", ...names, prompt: "Fix it" },
    { type: "turn_finished", ...names, status: "completed", error: null, usage: { total_tokens: 5 }, duration_ms: 7 },
  ]) {
    store.journal.appendAll([{ issue: issue("R-1"), event, at: 0 }]);
  }
  const turnsAfter = (days) => {
    store.journal.expireTranscripts(days * 86_400_000);
    return timelineView(store, "R-1").attempts[0].entries[0].entries;
  };
  expect(turnsAfter(30)).toMatchObject([{ kind: "turn", duration_ms: 7, tokens: 5, has_prompt: true }]);
  expect(turnsAfter(30.1)).toMatchObject([{ kind: "turn", duration_ms: 7, tokens: 5, has_prompt: false }]);
});
