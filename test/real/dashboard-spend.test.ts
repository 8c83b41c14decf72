import { join } from "node:path";
import { expect, test } from "vitest";
import { describeCost } from "../../src/model/cost.ts";
import { openStore } from "../../src/store/store.ts";
import { browse, inspect } from "../server/browser.ts";
import { served } from "../server/daemon.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { markdown, project, script } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";

const figure = (page, name) => page.locator(".figures > div", { hasText: name }).locator("dd").innerText();
const lastCell = (page, table, row) =>
  page.getByRole("region", { name: table }).getByRole("row", { name: row }).getByRole("cell").last().innerText();

test("Spend shows what the report says of the real Codex and Claude Code, and no unknown cost as zero", async () => {
  const model = await startModelServer(inOrder({ reply: "Done." }));
  const { env, tables } = realAgents(model);
  const agents = {
    worker: tables.codex,
    claude: tables.claude,
    free: { ...tables.codex, price: { input: 0, output: 0 } },
  };
  const steps = [
    { name: "fix", prompt: "Fix it", when: 'issue.title != "Free"' },
    { name: "polish", agent: "claude", prompt: "Polish it", when: 'issue.title == "Mixed"' },
    { name: "gift", agent: "free", prompt: "Give it", when: 'issue.title == "Free"' },
    { name: "test", run: "date +%N > work.txt; test {{ issue.title }} != Fails", commit: true },
  ];
  const settings = { tracker: { kind: "local" }, agents, steps, budget: { max_attempts: 1 } };
  const repo = project({ "WORKFLOW.md": markdown(settings, "") }, { env });
  const api = await served(repo);
  const { page, faults } = await browse(`${api.url}#/spend`);
  await api.create("Fails");
  await expect.poll(() => figure(page, "Parked")).toBe("1");
  expect(await figure(page, "Cost")).toBe("Unknown");

  for (const title of ["Mixed", "Free"]) await api.create(title);
  for (const id of ["R-2", "R-3"]) await api.reaches(id, { status: "complete" });
  await repo.rostrum("accept", "R-2");
  await expect.poll(() => figure(page, "Merged")).toMatch(/^1\s+1 with no rework \(100%\)$/);
  const report = await repo.json("report");
  const cost = describeCost({ cost_usd: report.cost_usd, cost_is_partial: false });
  expect(report.cost_usd).toBeGreaterThan(0);
  expect(report.total_tokens).toBe(model.totals.total_tokens);
  expect(await figure(page, "Cost")).toBe(`At least ${cost}`);
  expect(await figure(page, "Finished")).toBe("2");
  for (const [table, row, shown] of [
    ["By agent", "worker", "unknown"],
    ["By agent", "claude", cost],
    ["By step", "gift", "$0.00"],
    ["Costliest issues", "R-1", "unknown"],
    ["Costliest issues", "R-2", `at least ${cost}`],
    ["Costliest issues", "R-3", "$0.00"],
    ["Merged issues", "R-2", `at least ${cost}`],
    ["Failures by step", /^test/, "R-1"],
  ]) {
    expect((await lastCell(page, table, row)).trim(), `${table}: ${row}`).toBe(shown);
  }
  const { rows } = await api.get("/api/spend");
  const known = Object.fromEntries(rows.map(({ agent, cost_known }) => [agent, cost_known]));
  expect(known).toEqual({ worker: false, claude: true, free: true });

  await page.getByRole("button", { name: "Cost" }).click();
  await inspect(page, "spend-report");
  await page.getByRole("button", { name: "Today" }).click();
  await page.getByRole("region", { name: "Costliest issues" }).getByRole("link", { name: "Mixed" }).click();
  await page.getByRole("heading", { name: "Mixed" }).waitFor();
  await page.goBack();
  await page.getByRole("button", { name: "Today", pressed: true }).waitFor();
  await page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: "Board" }).click();
  await expect.poll(() => page.locator(".card", { hasText: "Mixed" }).innerText()).toContain(`at least ${cost}`);
  expect(faults).toEqual([]);
});

test("days and hours are the daemon's, wherever the reader is", async () => {
  const settings = { tracker: { kind: "local" }, agents: { worker: script("true") } };
  const repo = project({ "WORKFLOW.md": markdown(settings) }, { env: { TZ: "Asia/Kolkata" } });
  const today = new Date().toLocaleDateString("sv", { timeZone: "Asia/Kolkata" });
  const midnight = Date.parse(`${today}T00:00+05:30`);
  const store = openStore(join(repo.dir, ".git", "rostrum", "WORKFLOW.db"), () => {});
  const spent = (at, cost_usd) => ({
    issue: null,
    at,
    event: { type: "spent", agent: "worker", step: "fix", usage: { total_tokens: 10 }, cost_usd },
  });
  store.journal.appendAll([spent(midnight - 1, 1), spent(midnight, 2)]);
  store.close();
  const api = await served(repo);
  const { page } = await browse(`${api.url}#/spend`, { timezoneId: "America/Los_Angeles" });
  const columns = () => page.locator(".columns .unseen").allTextContents();

  await page.getByText(/00:00 in the daemon's time zone \(Asia\/(Kolkata|Calcutta), UTC\+05:30\)/).waitFor();
  await page.getByRole("button", { name: "Cost" }).click();
  const day = (time) =>
    new Date(time).toLocaleString("en", { month: "short", day: "numeric", timeZone: "Asia/Kolkata" });
  await expect
    .poll(columns)
    .toEqual(expect.arrayContaining([`${day(midnight - 1)}: worker $1.00`, `${day(midnight)}: worker $2.00`]));
  await page.getByRole("button", { name: "Today" }).click();
  await expect.poll(async () => (await columns())[0]).toBe("00:00: worker $2.00");
  expect(await figure(page, "Cost")).toBe("$2.00");
});
