import { expect, test } from "vitest";
import { served, worked } from "../server/daemon.ts";
import { fakeAgents } from "../support/fake-agents.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";

test("the report agrees with status, explain and the dashboard, and outlasts a broken workflow", async () => {
  const model = await startModelServer(inOrder({ reply: "Done." }));
  const { claude, codex } = fakeAgents(model).tables;
  const repo = worked("", {
    agents: { worker: claude, unpriced: codex },
    budget: { max_attempts: 1 },
    steps: [
      { name: "fix", prompt: "Fix it" },
      { name: "polish", agent: "unpriced", prompt: "Polish it", when: 'issue.title == "Mixed"' },
      { name: "test", run: "date +%N > work.txt; test {{ issue.title }} != Fails", commit: true },
    ],
  });
  const api = await served(repo);
  for (const title of ["Priced", "Mixed", "Fails"]) await api.create(title);
  for (const id of ["R-1", "R-2"]) await api.reaches(id, { status: "complete" });
  await api.reaches("R-3", { status: "parked" });
  await repo.rostrum("accept", "R-2");
  await expect.poll(() => api.get("/api/report")).toMatchObject({ merged: 1 });

  const [report, status, explained] = await Promise.all([
    repo.json("report"),
    repo.json("status"),
    repo.json("explain", "R-3"),
  ]);
  const row = (id) => status.issues.find(({ issue }) => issue === id);
  const { rows } = await api.get("/api/spend");
  const total = (items, pick) => items.reduce((sum, item) => sum + pick(item), 0);
  expect(await api.get("/api/report?since=7d")).toEqual({ ...report, until: expect.any(String) });
  expect(report).toMatchObject({ finished: 2, merged: 1, parked: 1, share_without_rework: 1, cost_is_partial: true });
  expect((await api.get("/api/board")).lanes).toMatchObject({
    review: { count: 1 },
    done: { count: 1 },
    needs_person: { count: 1 },
  });
  expect(report.cost_usd).toBeGreaterThan(0);
  for (const items of [status.issues, rows]) {
    expect(total(items, (item) => item.cost_usd)).toBeCloseTo(report.cost_usd, 9);
    expect(total(items, (item) => (item.usage ?? item).total_tokens)).toBe(report.total_tokens);
  }
  const { cost_usd, duration_ms, attempts } = row("R-2");
  expect(report.merged_issues).toMatchObject([
    { issue: "R-2", cost_usd, cost_is_partial: true, duration_ms, attempts },
  ]);
  expect(["R-1", "R-2"].map((id) => row(id).cost_is_partial)).toEqual([false, true]);
  expect(report.by_agent).toMatchObject([
    { agent: "worker", cost_is_partial: false },
    { agent: "unpriced", cost_usd: null },
  ]);
  expect(report.failures).toMatchObject([{ step: "test", count: 1, causes: [{ issue: "R-3" }] }]);
  for (const shown of [row("R-3"), explained]) expect(shown).toMatchObject({ attempts: 1, charged_attempts: 1 });
  expect((await api.call("GET", "/api/report?since=soon")).status).toBe(400);
  expect(status.workflow_refused).toBeNull();

  repo.write({ "WORKFLOW.md": "---\ntracker: { kind: nowhere }\n---\nWork\n" });
  await expect.poll(() => api.get("/api/workflow")).toMatchObject({ refused: true });
  const [text, table, refused, bad] = await Promise.all([
    repo.rostrum("report"),
    repo.rostrum("status"),
    repo.json("status"),
    repo.rostrum("report", "--since", "soon"),
  ]);
  expect(text.stdout).toMatch(/^Merged +1, 1 with no rework \(100%\)\nParked +1\nCost +at least \$/m);
  expect(text.stdout).toMatch(/^unpriced +unknown +120$/m);
  expect(table.stdout).toMatch(/^An edit of the workflow was refused.*\n {2}WORKFLOW.md:2: .*nowhere/m);
  expect(table.stdout).toMatch(/^R-2 .* at least \$/m);
  expect(table.stdout).toMatch(/^R-3 .* 1 \(1 charged\) /m);
  expect(refused.workflow_refused.problems).toContainEqual(expect.objectContaining({ severity: "error", line: 2 }));
  expect(bad).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("such as 24h, 7d or 2w") });
});
