import { expect, test } from "vitest";
import { browse, inspect } from "../server/browser.ts";
import { busyDaemon } from "../server/busy.ts";
import { served, worked } from "../server/daemon.ts";
import { markdown } from "../support/project.ts";

function tour(page, origin) {
  return async (name, hash, words) => {
    await page.goto(`${origin}/#/${hash}`);
    await page.getByText(words).first().waitFor();
    await inspect(page, name);
  };
}

test("every empty view passes axe and fits, light and dark, wide and narrow", async () => {
  const repo = worked("true", { tracker: { kind: "local", required_labels: ["agent"] } });
  const api = await served(repo);
  const { page, faults } = await browse(api.url);
  const visit = tour(page, api.origin);

  await visit("empty-board", "board", "No issues yet");
  await page.getByRole("button", { name: "Write the first issue" }).click();
  await inspect(page, "empty-new-issue");
  await page.keyboard.press("Escape");
  await visit("empty-workflow", "workflow", "No hook is declared");
  await visit("empty-spend", "spend", "Nothing spent");
  await visit("empty-unknown", "issue?id=R-9", "Rostrum knows no issue R-9");
  await api.create("Add a health check");
  await visit("empty-timeline", "issue?id=R-1", "Not started yet");
  await visit("empty-transcript", "issue?id=R-1&tab=transcript", "Nothing said yet");
  await visit("empty-changes", "issue?id=R-1&tab=changes", "No changes");
  await page.goto(`${api.origin}/#/board`);
  await page.getByText("It lacks the required label agent").waitFor();
  await api.daemon.kill();
  await visit("empty-offline", "board", "Rostrum does not answer");
  expect(faults).toEqual([]);
});

test("every busy view passes axe and fits, light and dark, wide and narrow", async () => {
  const { repo, api, settings, reviewed, parked, running } = await busyDaemon();
  const { page, faults } = await browse(api.url);
  const visit = tour(page, api.origin);

  await visit("busy-board", "board", "6 issues need you");
  await visit("busy-timeline", `issue?id=${reviewed}`, "updatedAt never moves");
  await page.getByRole("button", { name: "Reject" }).click();
  await inspect(page, "busy-reject");
  await page.keyboard.press("Escape");
  await visit("busy-transcript", `issue?id=${reviewed}&tab=transcript`, "The refill time is now stored");
  await visit("busy-changes", `issue?id=${reviewed}&tab=changes`, "2 files changed");
  await visit("busy-running", `issue?id=${running}`, "Exact prompt");
  await visit("busy-parked", `issue?id=${parked}`, "Run ended");
  await visit("busy-spend", "spend", "Day by day");
  await page.getByRole("button", { name: "24 hours" }).click();
  await page.getByRole("button", { name: "By step" }).click();
  await page.getByRole("button", { name: "Cost" }).click();
  await inspect(page, "busy-spend-hours");
  await visit("busy-workflow", "workflow", "agent=reviewer (default, from create_review shorthand)");
  repo.write({ "WORKFLOW.md": markdown(settings, "").replace("issue.title", "issue.titel") });
  await visit("busy-problems", "workflow", "The file as saved was refused");
  expect(faults).toEqual([]);
});
