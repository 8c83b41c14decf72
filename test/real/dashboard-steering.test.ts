import { expect, test } from "vitest";
import { browse, inspect } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";
import { startGithub } from "../support/github-server.ts";
import { startLinear } from "../support/linear-server.ts";
import { counted, markdown, project, script, verdict, waitFor } from "../support/project.ts";

const sees = (place, words) => place.getByText(words).first().waitFor();
const standing = (page) => page.getByRole("region", { name: "Standing" });
const stands = (page, words) => sees(standing(page), words);
const button = (place, name) => place.getByRole("button", { name });
const dialog = (page) => page.getByRole("dialog");
const field = (page, name) => dialog(page).getByRole("textbox", { name });
const open = (page, id) => page.goto(`${page.url().split("#")[0]}#/issue?id=${id}`);

/** Opens a form, fills its one field, and sends it. */
async function write(page, opener, text) {
  await button(page, opener).click();
  await dialog(page).getByRole("textbox").fill(text);
  await page.keyboard.press("Control+Enter");
}

test("a person approves only what was shown with its values, is asked before a retry, and accepts the work", async () => {
  const steps = [
    { fix: { approve: true, prompt: "Fix {{ issue.title }}" } },
    { ship: { approve: true, run: 'echo {{ issue.title }} >> "$OUT/shipped"' } },
  ];
  const repo = worked("cat > work.txt", { steps }, {}, "");
  const api = await served(repo);
  await api.create("the login form");
  const { page, faults } = await browse(`${api.url}#/issue?id=R-1`);
  const pending = page.getByRole("region", { name: "What would run" });
  await sees(pending, "Prompt to worker");
  await sees(pending, "Fix the login form");
  await inspect(page, "approve-prompt");

  // The second click comes as soon as the next step's button is in the same place.
  const secondClick = page.waitForFunction(() => {
    const shown = document.querySelector(".pending-step")?.textContent.includes("$OUT/shipped");
    if (shown) document.querySelector(".standing .primary").click();
    return shown;
  });
  await button(page, "Approve").click();
  await secondClick;
  expect(await pending.getByRole("definition").allTextContents()).toEqual(["the login form"]);
  await button(page, "Reject").click();
  expect((await repo.events("R-1")).filter(({ type }) => type === "approved")).toHaveLength(1);

  // A form that is left open while somebody else moves the issue on.
  await field(page, "Notes").fill("Not yet");
  await api.post("/api/v1/R-1/edit", { title: "the signup form" });
  await sees(dialog(page), "The issue has moved on");
  await button(page, "Send back").click();
  await sees(dialog(page), "R-1 has changed since you saw it, so nothing was done");
  await inspect(page, "stale-form");
  await page.keyboard.press("Escape");
  await sees(pending, "It will ask again before it runs, because the issue was edited");
  await inspect(page, "approve-command");
  await page.reload();
  await button(page, "Reject").click();
  expect(await field(page, "Notes").inputValue()).toBe("Not yet");
  await button(page, "Clear").click();
  expect(await field(page, "Notes").inputValue()).toBe("");
  await page.keyboard.press("Escape");

  await button(page, "Approve").click();
  await sees(pending, "Fix the signup form");
  await button(page, "Approve").click();
  await sees(pending, "$OUT/shipped");
  expect(repo.trace("shipped")).toBe("");
  await button(page, "Approve").click();
  await stands(page, "rostrum/R-1");
  expect(repo.trace("shipped")).toBe("the signup form\n");

  await button(page, "Retry").click();
  await sees(dialog(page), "Work R-1 again?");
  await button(dialog(page), "Cancel").click();
  await inspect(page, "accept");
  await button(page, "Accept").click();
  await api.reaches("R-1", { state: "Done", landing: { state: "merged" } });
  await stands(page, "Merged");
  expect(repo.git("show", "main:work.txt")).toContain("Fix the signup form");
  expect(faults).toEqual([]);
});

test("a new issue survives Escape, a reload, Cancel and a lost answer, and a draft can be steered", async () => {
  const reviewer = script(`prompt=$(cat); case "$prompt" in
    *Slow*) ${counted("slow")}; ${waitFor("go")}; ${verdict("accept")};;
    *Vague*) ${verdict("reject", "It names no page.")};;
    *Unlucky*) echo "the model is overloaded" >&2; [ -e "$OUT/mended" ] && ${verdict("accept")};;
    *) ${verdict("accept")};; esac`);
  const tracker = { kind: "local", allowed_authors: ["somebody-else"] };
  const settings = { tracker, agents: { reviewer }, create_review: "clear" };
  const work = `cat >> "$OUT/prompts"; case "$ROSTRUM_TASK_TITLE" in Long) ${waitFor("end")};; esac`;
  const repo = worked(work, settings, { "skills/clear.md": "Accept a clear issue." });
  const api = await served(repo);
  const { page, faults } = await browse(api.url);
  const issues = async () => (await repo.json("issue", "list")).map(({ title, state }) => `${title}: ${state}`);

  await button(page, "New issue").first().click();
  await field(page, "Title").fill("Slow");
  await page.mouse.click(5, 700);
  await page.keyboard.press("Escape");
  await page.reload();
  await button(page, "New issue").first().click();
  expect(await field(page, "Title").inputValue()).toBe("Slow");
  await button(page, "Create issue").click();
  await expect.poll(() => repo.trace("slow")).toBe("\n");
  await button(dialog(page), "Cancel").click();
  await sees(dialog(page), "R-1 was canceled before any work began");
  await inspect(page, "creation-canceled");
  repo.release("go");
  expect(await issues()).toEqual(["Slow: Canceled"]);
  expect(repo.trace("prompts")).toBe("");

  // Escape cancels too, and here overtakes the request to create.
  const held = [];
  await page.route("**/api/issues", (route) => void held.push(route), { times: 1 });
  await button(page, "Create issue").click();
  await expect.poll(() => held).toHaveLength(1);
  const [late] = held;
  await page.keyboard.press("Escape");
  await sees(dialog(page), "R-1 was canceled before any work began");
  expect((await late.fetch()).status()).toBe(409);
  await late.abort();

  await page.route("**/api/issues", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(page, "Create issue").click();
  await dialog(page).getByRole("alert").waitFor();
  await button(page, "Create issue").click();
  await stands(page, "Complete");
  expect(await issues()).toEqual(["Slow: Review"]);

  await api.create("Vague", { priority: 2, labels: ["bug"] });
  await open(page, "R-2");
  await stands(page, "create_review rejected it: It names no page.");
  await inspect(page, "draft-rejected");
  await write(page, "Comment", "Which page is meant?");
  await sees(page.locator(".issue-side"), "Which page is meant?");
  await button(page, "Edit").click();
  await field(page, "Title").fill("Unlucky");
  expect(await page.getByLabel("Priority").inputValue()).toBe("2");
  await page.getByLabel("Priority").selectOption("None");
  await inspect(page, "edit");
  await button(page, "Save").click();
  await api.reaches("R-2", { title: "Unlucky", priority: null, labels: ["bug"] });
  await stands(page, /gave no verdict.*the model is overloaded/s);
  repo.release("mended");
  await button(page, "Review again").click();
  await stands(page, "Complete");
  expect(repo.trace("prompts")).toContain("Which page is meant?");

  await api.create("Long", { body: "Vague" });
  await open(page, "R-3");
  await button(page, "Let it through").click();
  await expect.poll(() => repo.trace("prompts")).toContain("R-3: Long");
  await stands(page, "Running");
  await button(page, "Message").click();
  await field(page, "Message").fill("Stop and read this");
  await page.getByLabel("Interrupt the turn").check();
  await inspect(page, "message");
  await button(page, "Queue message").click();
  await expect.poll(() => repo.trace("prompts")).toContain("Stop and read this");
  await button(page, "Cancel issue").click();
  await button(page, "Cancel the issue").click();
  await api.reaches("R-3", { state: "Canceled", running: null });
  await stands(page, "Nothing runs for it until it is reopened");
  await inspect(page, "canceled");
  await api.post("/api/v1/R-3/edit", { body: "Clear" });
  await sees(page.locator(".issue-side"), "Clear");
  await button(page, "Reopen").click();
  await stands(page, "Running");

  await page.route("**/api/issues", (route) => void route.fetch(), { times: 1 });
  await button(page, "New issue").click();
  await field(page, "Title").fill("Quick");
  await button(page, "Create issue").click();
  await api.reaches("R-4", { status: "complete" });
  await button(dialog(page), "Cancel").click();
  await sees(dialog(page), "Too late: R-4 has been created");
  expect(faults).toEqual([]);
});

test("while the tracker is down each action says what happened, and takes effect once it is back", async () => {
  const linear = await startLinear();
  linear.add({ title: "the export" });
  const steps = [
    { fix: { prompt: "Fix {{ issue.title }}" } },
    { ship: { approve: true, run: "echo {{ issue.title }}" } },
  ];
  const agents = { worker: script('tee -a "$OUT/prompts" > work.txt') };
  const settings = { tracker: linear.tracker, polling: { interval_ms: 1000 }, agents, steps };
  const repo = project({ "WORKFLOW.md": markdown(settings, "") }, { env: linear.env });
  const api = await served(repo);
  await api.reaches("ENG-1", { status: "awaiting_approval" });
  const { page, faults } = await browse(`${api.url}#/issue?id=ENG-1`);
  const down = () => Object.assign(linear, { intercept: () => ({ status: 503 }) });
  const up = () => Object.assign(linear, { intercept: () => undefined });
  const LATER = "but not yet: the tracker cannot be read; Rostrum goes on when it can";

  down();
  await sees(page.getByRole("region", { name: "What would run" }), "the export");
  await write(page, "Reject", "Keep the header");
  await stands(page, `ENG-1 goes back to fix, ${LATER}`);
  await write(page, "Message", "And the footer");
  await stands(page, "ENG-1 gets the message when its agent next works on it");
  await button(page, "Stop").click();
  await stands(page, "ENG-1 will not run until it changes or is retried");
  await button(page, "Retry").click();
  await stands(page, `ENG-1 will be worked again, ${LATER}`);
  up();
  await api.reaches("ENG-1", { status: "awaiting_approval" });
  expect(repo.trace("prompts")).toMatch(/Keep the header.*And the footer/s);

  await stands(page, "Awaiting approval");
  linear.intercept = () => "hang";
  await button(page, "Approve").click();
  await stands(page, `Approved the step ship of ENG-1, ${LATER}`);
  expect((await repo.events("ENG-1")).filter(({ type }) => type === "approved")).toHaveLength(1);
  expect(faults).toEqual([]);
});

test("a pull request shows its checks, and is accepted while the forge is down and merged once it is back", async () => {
  const github = await startGithub();
  const repo = project({}, { env: github.env });
  repo.git("fetch", "-q", github.gitDir(), "HEAD");
  repo.git("reset", "-q", "--hard", "FETCH_HEAD");
  const tracker = { ...github.tracker, transitions: { success: "in-review" } };
  const agents = { worker: script("echo done > work.txt") };
  const settings = { tracker, pull_request: true, landing: true, polling: { interval_ms: 300 }, agents };
  repo.write({ "WORKFLOW.md": markdown(settings) });
  github.add();
  await repo.json("run");
  github.team.job(1000, { name: "unit", state: "passed" });
  const api = await served(repo);
  const { page, faults } = await browse(`${api.url}#/issue?id=GH-1`);
  await standing(page).getByRole("link", { name: "Pull request" }).waitFor();
  await stands(page, "unit");
  await stands(page, /waits for a person/);
  await inspect(page, "pull-request");

  github.intercept = () => ({ status: 503 });
  await button(page, "Accept").click();
  await stands(page, /Accepted \w{8} of GH-1; it is merged once it is up to date and tested/);
  expect(await api.post("/api/v1/GH-1/comment", { text: "Good" })).toMatchObject({
    body: { error: { code: "not_local" } },
  });
  github.intercept = () => undefined;
  await api.reaches("GH-1", { landing: { state: "merged" } });
  expect(github.team.git(["show", "main:work.txt"])).toBe("done");
  expect(faults).toEqual([]);
});
