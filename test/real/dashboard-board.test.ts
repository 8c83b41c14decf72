import { join } from "node:path";
import { expect, test } from "vitest";
import { briefOf } from "../../src/model/record.ts";
import { openStore } from "../../src/store/store.ts";
import { browse, inspect } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";
import { fakeAgents } from "../support/fake-agents.ts";
import { startLinear } from "../support/linear-server.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { markdown, project, script, waitFor } from "../support/project.ts";
import { issue } from "../support/scheduler.ts";

const lane = (page, name) => page.getByRole("region", { name, exact: true });
const card = (page, title) => page.getByRole("article").filter({ hasText: title });
const button = (page, name) => page.getByRole("button", { name, exact: true });

function withStore(repo, work) {
  const store = openStore(join(repo.dir, ".git", "rostrum", "WORKFLOW.db"), () => {});
  store.transaction(() => work(store));
  store.close();
}

test("finished work waits in review until it is merged or closed, with its cost and the steps that it took", async () => {
  const { claude, codex } = fakeAgents(await startModelServer(inOrder({ reply: "Done." }))).tables;
  const steps = [
    { name: "fix", prompt: "Fix it" },
    { name: "polish", agent: "unpriced", prompt: "Polish it", when: "'ui' in issue.labels" },
    { name: "write", run: "date +%N > {{ issue.identifier }}", commit: true, when: "'code' in issue.labels" },
  ];
  const settings = {
    tracker: { kind: "local" },
    agents: { worker: claude, unpriced: codex },
    budget: { max_daily_cost_usd: 20, max_daily_tokens: 5_000_000 },
    steps,
  };
  const repo = project({ "WORKFLOW.md": markdown(settings, "") });
  const api = await served(repo);
  const { page, faults } = await browse(api.url);
  await page.getByText("$20.00, with no cost reported yet").waitFor();
  await api.create("Round tax per line", { labels: ["code", "ui"] });
  await api.create("Why is the export slow?");

  await card(lane(page, "In review"), "Round tax")
    .getByText("It waits for a person to merge it or accept it")
    .waitFor();
  await card(lane(page, "In review"), "export slow").getByText("nothing to merge").waitFor();
  await page.getByRole("heading", { name: "2 issues need you" }).waitFor();
  await expect.poll(() => page.title()).toBe("(2) Board · Rostrum");
  expect(await page.getByRole("link", { name: /^Board/ }).textContent()).toContain("2 waiting for a person");
  expect(await page.getByText("Nothing waits for you").count()).toBe(0);
  expect(await card(page, "Round tax").textContent()).toMatch(/rostrum\/R-1.*at least \$0\.0*[1-9]/);
  expect(await card(page, "export slow").textContent()).toMatch(/tokens · \$/);
  expect(await page.getByText("Daily cap").textContent()).toMatch(
    /\$0\.\d\d of \$20\.00 · \S+ of 5M tokens · resets in/,
  );

  repo.write({ "WORKFLOW.md": markdown({ ...settings, steps: [steps[0], { name: "deploy", run: "true" }] }, "") });
  await expect.poll(async () => JSON.stringify(await api.get("/api/workflow"))).toContain("deploy");
  await page.getByRole("link", { name: "export slow" }).click();
  await expect
    .poll(() => page.getByRole("list", { name: "Steps" }).getByRole("listitem").allTextContents())
    .toEqual(["fix: Succeeded", "polish: Skipped", "write: Skipped"]);
  await page.goBack();

  await repo.rostrum("accept", "R-1");
  await card(lane(page, "Done"), "Round tax").getByText("Merged").waitFor();
  await repo.rostrum("issue", "move", "R-2", "Done");
  await card(lane(page, "Done"), "export slow").waitFor();
  await page.getByText("Nothing waits for you").waitFor();
  expect(faults).toEqual([]);
});

test("every card of a full board can be reached, and found by its words", async () => {
  const repo = worked("true", { tracker: { kind: "local", required_labels: ["agent"] } });
  const api = await served(repo);
  const titles = ["Café menu shows 100% twice", 'Rename user_id to "owner"', "Cafeteria hours"];
  const made = Array.from({ length: 300 }, (_, at) => {
    const state = at < 41 ? "Backlog" : at < 50 ? "Todo" : at < 53 ? "Review" : "Done";
    const title = titles[at] ?? `Tidy the invoice page, part ${at + 1}`;
    return issue(`R-${at + 1}`, { number: at + 1, state, title, labels: at === 2 ? ["facilities"] : [] });
  });
  withStore(repo, ({ localIssues, journal }) => {
    for (const each of made) {
      localIssues.save(each);
      journal.append(each, { type: "issue_saved", issue: briefOf(each) });
    }
  });
  const { page, faults } = await browse(api.url);
  await lane(page, "Not active").getByRole("heading", { name: "44" }).waitFor();

  const reached = [];
  for (const name of ["Waiting", "Not active", "Done"]) {
    const identifiers = lane(page, name).locator(".identifier");
    const next = button(lane(page, name), "Next");
    for (let more = true; more; ) {
      await expect
        .poll(async () => (await identifiers.allTextContents()).some((id) => !reached.includes(id)))
        .toBe(true);
      reached.push(...(await identifiers.allTextContents()));
      more = await next.isVisible();
      if (more) await next.press("Enter");
    }
  }
  expect(reached.toSorted()).toEqual(made.map(({ id }) => id).sort());

  const box = page.getByRole("combobox", { name: "Search issues" });
  const finds = async (words, found) => {
    await box.fill(words);
    await expect.poll(() => page.locator(".found-title").allTextContents()).toEqual(found);
  };
  await finds("%", [titles[0]]);
  await finds('_id "', [titles[1]]);
  await finds("FACILITIES", [titles[2]]);
  await finds("nothing like it", []);
  await page.getByText("No issue has these words").waitFor();
  await box.fill("invoice");
  await page.getByText("8 of 297 issues").waitFor();
  await inspect(page, "board-search");
  await box.press("Escape");
  await page.getByRole("listbox").waitFor({ state: "hidden" });
  await box.fill("cafe");
  await expect.poll(() => page.getByRole("option").count()).toBe(2);
  await box.press("ArrowDown");
  const chosen = await page.getByRole("option").nth(1).locator(".found-title").textContent();
  await box.press("Enter");
  await page.getByRole("heading", { level: 1, name: chosen }).waitFor();
  await page.goBack();
  await lane(page, "Done").getByText("page 10 of 10").waitFor();
  await box.fill("29");
  await page.getByRole("option").first().click();
  await page.getByRole("heading", { level: 1, name: /part 29$/ }).waitFor();

  for (const path of ["/api/board/none", "/api/board/done?offset=-1", `/api/issues?q=${"a".repeat(1001)}`])
    expect(await api.get(path), path).toMatchObject({ error: { code: "bad_request" } });
  expect((await api.call("PUT", "/api/issues")).headers.allow).toBe("GET, HEAD, POST");
  expect(faults).toEqual([]);
});

test("all work is paused and resumed, and only the parked issues that were shown are retried", async () => {
  const command = `if grep -q Long; then echo >> "$OUT/long"; ${waitFor("go")}; fi; test -e "$OUT/go"`;
  const repo = worked(command, { budget: { max_attempts: 1 } });
  const api = await served(repo);
  const park = async (title) => api.reaches((await api.create(title)).identifier, { status: "parked" });
  await park("Rotate the signing keys");
  await park("Upgrade the payment library");
  await api.create("Long export");
  await expect.poll(() => repo.trace("long")).not.toBe("");
  const { page, faults } = await browse(api.url);

  await button(page, "Retry 2 parked").click();
  await page.getByRole("dialog", { name: "Retry 2 parked issues?" }).getByText("Rotate the signing keys").waitFor();
  await inspect(page, "board-retry");
  await park("Parked meanwhile");
  await api.post("/api/v1/R-2/retry");
  await api.reaches("R-2", { status: "parked", attempts: { current_retry_attempt: 1 } });
  await button(page, "Retry 2 issues").click();
  await page.getByText("1 issue will be worked again. R-2 has changed since you saw it").waitFor();
  await api.reaches("R-1", { status: "parked", attempts: { current_retry_attempt: 1 } });
  await api.reaches("R-2", { status: "parked", attempts: { current_retry_attempt: 1 } });
  await api.reaches("R-4", { status: "parked", attempts: { current_retry_attempt: 0 } });
  expect((await api.call("GET", "/api/parked")).status).toBe(401);
  expect((await api.call("POST", "/api/retry", { body: '{"issues": []}' })).status).toBe(401);
  expect((await api.post("/api/retry")).status).toBe(400);

  await button(page, "Pause").click();
  await page.getByLabel("Reason").fill("release <b>freeze</b>");
  await page.getByLabel("Also interrupt").check();
  await inspect(page, "board-pause");
  await button(page.getByRole("dialog"), "Pause").click();
  await page.getByText("Paused. Release <b>freeze</b>").waitFor();
  await card(lane(page, "Waiting"), "Long export").waitFor();
  await inspect(page, "board-paused");
  repo.release("go");
  await button(page, "Resume").click();
  await card(lane(page, "In review"), "Long export").waitFor();
  await button(page, "Pause").waitFor();
  expect(faults).toEqual([]);
});

test("a remote tracker's issues are found, its requests show their checks, and its warning ends with its outage", async () => {
  const linear = await startLinear();
  const settings = {
    tracker: { ...linear.tracker, required_labels: ["agent"] },
    polling: { interval_ms: 3_600_000 },
    agents: { worker: script("true") },
  };
  linear.add({ title: "Only seen", labels: ["Später"] });
  const repo = project({ "WORKFLOW.md": markdown(settings) }, { env: linear.env });
  const api = await served(repo);
  const { page, faults } = await browse(api.url);
  await card(lane(page, "Waiting"), "Only seen").waitFor();

  const warning = page.getByText("Could not read the tracker");
  for (let outage = 0; outage < 2; outage++) {
    linear.intercept = () => ({ status: 400, body: "Down" });
    await api.post("/api/v1/refresh");
    await warning.waitFor();
    linear.intercept = () => undefined;
    await api.post("/api/v1/refresh");
    await warning.waitFor({ state: "detached" });
  }

  // The daemon looks at no work while the tracker does not answer, so these stay as they are stored.
  linear.intercept = () => "hang";
  const check = (name, state) => ({ name, state, url: `https://forge.example/checks/${name}` });
  const work = [
    ["Cap the rate limiter", "checks", "the check test failed on 1a2b3c4d", false, "failed"],
    ["Stream large exports", "checks", "it waits for the check test on 5e6f7a8b", true, "pending"],
  ];
  withStore(repo, ({ journal }) =>
    work.forEach(([title, kind, message, in_line, state], at) => {
      const stored = issue(`OLD-${at + 1}`, { title, state: "Human Review", labels: ["api"] });
      const checks = [...["lint", "types", "docs"].map((name) => check(name, "passed")), check("test", state)];
      for (const event of [
        { type: "issue_read", issue: stored },
        { type: "pull_request_opened", url: `https://forge.example/pull/${at + 1}` },
        { type: "landing_waits", waiting: { kind, message, in_line }, checks, time: Date.now() },
        { type: "standing_set", standing: { kind: "complete", reason: null, fingerprint: "", workflow_digest: "" } },
      ])
        journal.append(stored, event);
    }),
  );
  const failing = card(lane(page, "In review"), "Cap the rate limiter");
  await failing.getByText("Waits for you").waitFor();
  await failing.getByRole("link", { name: "Pull request" }).click({ trial: true });
  expect(await failing.textContent()).toMatch(/The check test failed.*test ↗: Failed.*and 1 more/);
  await card(page, "Stream large exports").getByText("Landing").waitFor();
  await page.getByRole("heading", { name: "1 issue needs you" }).waitFor();
  await inspect(page, "board-review");

  const found = async (words) => (await api.get(`/api/issues?q=${words}`)).issues.map(({ title }) => title);
  expect(await found("spater")).toEqual(["Only seen"]);
  expect(await found("api+limiter")).toEqual(["Cap the rate limiter"]);
  expect(faults).toEqual([]);
});
