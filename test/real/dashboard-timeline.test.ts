import { join } from "node:path";
import { expect, test } from "vitest";
import { openStore } from "../../src/store/store.ts";
import { browse, inspect } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";
import { fakeAgents } from "../support/fake-agents.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { markdown, project, script, waitFor } from "../support/project.ts";

/** The timeline's entry whose own line has these words. */
const entry = (page, words) => page.locator(".entry-name", { hasText: words }).first().locator("..");
const shows = (locator, words) => expect.poll(() => locator.innerText()).toMatch(words);

test("the error at the end of a long output is in view, and all that a hook or a command printed can be read", async () => {
  const noise = 'for n in $(seq 200); do echo "line $n of an install that has a great deal to say about itself"; done';
  const repo = worked(
    "true",
    {
      budget: { max_attempts: 1 },
      steps: [
        { fix: { prompt: "Fix it" } },
        { lint: { run: "echo tidy; echo 'old option' >&2" } },
        { test: { run: "echo 'two failed' >&2; exit 3", on_error: "continue" } },
      ],
      hooks: [
        { event: "before_run", when: "issue.title == 'Broken'", command: `${noise}; echo 'no space left' >&2; exit 7` },
        { event: "turn_end", name: "notify", command: "echo 'the chat refused it'; exit 4" },
      ],
    },
    {},
    "",
  );
  const api = await served(repo);
  await api.create("Broken");
  await api.create("Sound");
  await api.reaches("R-1", { status: "parked" });
  await api.reaches("R-2", { status: "complete" });
  const { page, faults } = await browse(api.url);
  await page.getByText("no space left").waitFor();

  await page.goto(`${api.origin}/#/issue?id=R-1`);
  await shows(page.getByRole("region", { name: "Standing" }), "no space left");
  const hook = entry(page, "before_run");
  await shows(hook, /exited with code 7.*no space left/s);
  await inspect(page, "timeline-failed-hook");
  await hook.getByRole("button", { name: "Show all 201 lines" }).click();
  expect((await hook.innerText()).match(/^line \d+ of/gm)).toHaveLength(200);
  expect((await repo.rostrum("status")).stdout).toContain("no space left");

  const store = openStore(join(repo.dir, ".git", "rostrum", "WORKFLOW.db"), () => {});
  store.journal.expireTranscripts(Date.now() + 31 * 86_400_000);
  store.close();
  await page.goto(`${api.origin}/#/issue?id=R-2`);
  await shows(entry(page, "notify"), /exited with code 4.*the chat refused it/s);
  await shows(entry(page, /^test/), /exit status 3.*two failed/s);
  await entry(page, /^lint/).getByText("Standard error").click();
  await shows(entry(page, /^lint/), /exit status 0.*old option/s);
  await inspect(page, "timeline-commands");
  expect(faults).toEqual([]);
});

test("a long history is reached page by page, and the reader's place outlasts Show earlier and Back", async () => {
  const repo = worked("true");
  const api = await served(repo);
  const issue = await api.create("Long");
  await api.reaches("R-1", { status: "complete" });
  const store = openStore(join(repo.dir, ".git", "rostrum", "WORKFLOW.db"), () => {});
  const checks = (from, count) =>
    Array.from({ length: count }, (_, index) => [
      { type: "hook_started", event: "before_run", name: `check ${from + index}` },
      {
        type: "hook_finished",
        event: "before_run",
        name: `check ${from + index}`,
        failure: null,
        output: from + index === 5 ? "fine" : "",
        duration_ms: 5,
      },
    ]).flat();
  const attempt = (number) => ({ type: "attempt_started", attempt: number, reason: null, wording: "" });
  const events = [attempt(2), ...checks(0, 150), attempt(3), ...checks(150, 460)];
  store.journal.appendAll(events.map((event) => ({ issue, event, at: Date.now() })));
  store.close();

  const { page, faults } = await browse(api.url);
  await page.goto(`${api.origin}/#/issue?id=R-1`);
  const earlier = page.getByRole("button", { name: "Show earlier" });
  const topOf = async (locator) => (await locator.boundingBox()).y;
  const names = () => page.locator(".entry-name", { hasText: "check" }).allTextContents();
  const showEarlierBeside = async (beside) => {
    await earlier.focus();
    const [top, count] = [await topOf(beside), await page.locator(".entry").count()];
    await page.keyboard.press("Enter");
    await expect.poll(() => page.locator(".entry").count()).toBeGreaterThan(count);
    expect(Math.abs((await topOf(beside)) - top)).toBeLessThan(2);
    expect(await beside.evaluate((element) => element === document.activeElement)).toBe(true);
  };
  await earlier.waitFor();
  await inspect(page, "timeline-earlier");
  await showEarlierBeside(entry(page, "check 310 "));
  await earlier.click();
  await page.getByRole("heading", { name: "Attempt 1" }).waitFor();
  expect(await earlier.count()).toBe(0);
  expect([(await names()).length, new Set(await names()).size]).toEqual([610, 610]);

  const old = entry(page, /check 5 /);
  await old.getByText("Output").click();
  await shows(old, "fine");
  const top = await topOf(old);
  await page.evaluate(() => location.assign("#/workflow"));
  await page.getByRole("heading", { name: "Steps" }).waitFor();
  await page.goBack();
  await shows(old, "fine");
  await expect.poll(async () => Math.abs((await topOf(old)) - top)).toBeLessThan(2);
  expect(faults).toEqual([]);
});

test("an observer runs on after its run, and what a crash cuts off keeps its time and tokens", async () => {
  const hang = inOrder({ shell: "sleep 1" }, { shell: "true" }, { hang: true });
  const model = await startModelServer((request) =>
    request.prompt.includes("Slow") ? hang(request) : { reply: "Done." },
  );
  const repo = worked(
    "",
    {
      agents: { worker: fakeAgents(model).tables.codex },
      steps: [{ fix: { prompt: "{{ issue.title }}" } }],
      hooks: [{ event: "turn_end", name: "notify", command: waitFor("never") }],
    },
    {},
    "",
  );
  const api = await served(repo);
  await api.create("Quick");
  await api.create("Slow");
  await api.reaches("R-1", { status: "complete" });
  await api.reaches("R-2", { running: { tokens: { total_tokens: 240 } } });
  const { page, faults } = await browse(api.url);
  await page.goto(`${api.origin}/#/issue?id=R-1`);
  await shows(entry(page, "Run ended"), "succeeded");
  await shows(entry(page, "notify"), "running");

  await api.daemon.kill("SIGKILL");
  await repo.rostrum("pause");
  const again = await served(repo);
  await page.goto(`${again.url}#/issue?id=R-1`);
  await shows(entry(page, "notify"), "interrupted");
  await page.goto(`${again.url}#/issue?id=R-2`);
  await shows(entry(page, "Turn of worker"), /interrupted · ≥\s240 tokens\s+≥\s[\d.]+s/);
  await shows(entry(page, /^fix/).locator(".entry-time").first(), /≥\s[\d.]+s/);
  await inspect(page, "timeline-crashed");
  const ended = (await repo.events("R-2")).find(({ type }) => type === "run_finished");
  expect(ended.crashed).toBe(true);
  expect(ended.duration_ms).toBeGreaterThan(1000);
  expect((await again.get("/api/issues/R-2")).totals.ms).toBe(ended.duration_ms);
  const [step] = (await again.get("/api/issues/R-2/timeline")).attempts[0].entries;
  expect(step.duration_ms).toBeLessThanOrEqual(ended.duration_ms);
  expect(faults.filter((fault) => !fault.startsWith(again.origin))).toEqual([]);
});

test("the Workflow page shows all that the workflow does and no secret, and an emptied file gives a banner", async () => {
  const secret = "do-not-show-this-value";
  const agent = script(`true --key ${secret}`, { env: { API_KEY: secret } });
  const workflow = markdown({
    tracker: { kind: "local" },
    engine: "plan",
    verify: "npm test -- --run",
    agents: { worker: agent, reviewer: agent },
    vars: { deploy_key: secret },
    create_review: "clear",
    budget: { max_minutes: 45 },
    landing: { merge: "green" },
    schedules: [{ name: "weekly", cron: "0 9 * * MON", title: "Update the dependencies" }],
    hooks: [{ event: "before_run", name: "warm the cache", command: "make cache", continue_on_error: true }],
  });
  const repo = project({ "WORKFLOW.md": workflow, "skills/clear.md": "Accept a clear issue." });
  const api = await served(repo);
  const { page, faults } = await browse(`${api.url}#/workflow`);
  const main = page.getByRole("main");
  const wanted = [
    "npm test -- --run",
    "warm the cache",
    "continue_on_error",
    "Commits its changes",
    "0 9 * * MON",
    "API_KEY",
    /max_minutes\s+45/,
    /merge\s+green/,
    /sandbox\s+false/,
  ];
  for (const words of wanted) await shows(main, words);
  expect(JSON.stringify(await api.get("/api/workflow"))).not.toContain(secret);
  await inspect(page, "workflow-plan");

  repo.write({ "WORKFLOW.md": "\n" });
  for (const view of ["workflow", "spend", "issue?id=R-9", "board"]) {
    await page.goto(`${api.origin}/#/${view}`);
    await shows(main, /WORKFLOW.md is empty.*last good version, loaded at .* is still running: .*plan/);
  }
  await inspect(page, "workflow-emptied");
  repo.write({ "WORKFLOW.md": workflow });
  await page.getByText("WORKFLOW.md is empty").waitFor({ state: "detached" });
  expect(faults).toEqual([]);
});
