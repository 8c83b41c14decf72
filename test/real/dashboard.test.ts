import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openStore } from "../../src/store/store.ts";
import { browse } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";
import { waitFor } from "../support/project.ts";

const STEPS = [{ fix: { prompt: "Fix {{ issue.title }}" } }, { ship: { approve: true, run: 'echo > "$OUT/shipped"' } }];

const sees = (page, words) => page.getByText(words).first().waitFor();
const stands = (page, words) => page.getByRole("region", { name: "Standing" }).getByText(words).first().waitFor();

/** Presses Tab until the focus is on these words, then Enter. */
async function choose(page, words) {
  await sees(page, words);
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press("Tab");
    const focused = await page.evaluate(() => document.activeElement.closest("a, button, summary")?.textContent.trim());
    if (!focused?.startsWith(words)) continue;
    await page.waitForFunction(() => document.activeElement.ariaDisabled !== "true");
    return page.keyboard.press("Enter");
  }
  throw new Error(`the keyboard cannot reach ${words}`);
}

test("by keyboard alone, a person creates an issue, watches it run, rejects it with notes, and approves it", async () => {
  const repo = worked(`${waitFor("go")}; cat > work.txt; echo "I have fixed it"`, { steps: STEPS }, {}, "");
  const api = await served(repo);
  const { page, faults } = await browse(api.url);

  await choose(page, "New issue");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type("the login form");
  await page.keyboard.press("Enter");
  await stands(page, "Running");
  await choose(page, "Exact prompt");
  await sees(page, "Fix the login form");
  await choose(page, "Transcript");
  await sees(page, "Prompt to worker");
  repo.release("go");
  await page.getByRole("log").getByText("I have fixed it").waitFor();
  await stands(page, "Awaiting approval");

  await choose(page, "Changes");
  await sees(page, "work.txt");
  await choose(page, "Reject");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type("Mind the password field");
  await page.keyboard.press("Control+Enter");
  await page.locator(".line-added", { hasText: "Mind the password field" }).first().waitFor();
  await api.reaches("R-1", { status: "awaiting_approval" });
  expect(repo.trace("shipped")).toBe("");

  expect(page.url()).not.toContain(api.token);
  await page.reload();
  await choose(page, "Approve");
  await stands(page, "Complete");
  expect(repo.trace("shipped")).toBe("\n");
  await choose(page, "Board");
  await page.getByRole("region", { name: "In review" }).getByRole("link", { name: "the login form" }).waitFor();
  expect(faults).toEqual([]);
});

test("a template's typo appears when the workflow reloads, and goes when it is fixed", async () => {
  const repo = worked("true");
  const good = readFileSync(join(repo.dir, "WORKFLOW.md"), "utf8");
  const { page } = await browse((await served(repo)).url);
  await sees(page, "No issues yet");

  repo.write({ "WORKFLOW.md": good.replace("issue.title", "issue.titel") });
  await page.getByRole("link", { name: "See what is wrong" }).click();
  const problems = page.getByRole("region", { name: "Problems" });
  expect(await problems.locator("mark").textContent()).toBe("issue.titel");
  expect(await problems.textContent()).toContain("Work on {{ issue.identifier }}: {{ issue.titel }}");
  expect(await problems.textContent()).toContain(`WORKFLOW.md:${good.trimEnd().split("\n").length}:`);

  repo.write({ "WORKFLOW.md": good });
  await sees(page, "No problems");
  expect(await problems.count()).toBe(0);
});

test("markup and escape sequences in an issue and in an agent's output show as text", async () => {
  const markup = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script><b id=made>&amp;`;
  const api = await served(worked("tee work.txt"));
  await api.create(markup, { body: `${markup}\u001b[31m\u202e`, labels: ["<i id=made>"] });
  await api.reaches("R-1", { status: "complete" });
  const { page, faults } = await browse(api.url);

  const policy = (await api.call("GET", "/")).headers["content-security-policy"];
  expect(policy).toMatch(/^default-src 'none';.* script-src 'sha256-[^' ]+'; style-src 'sha256-[^' ]+';/);
  await page.getByRole("link", { name: markup }).click();
  await sees(page, `${markup}\\u001b[31m\\u202e`);
  expect(await page.getByRole("heading", { level: 1 }).textContent()).toBe(markup);
  for (const [tab, place, text] of [
    // In Markdown, `&amp;` stands for `&`.
    ["Transcript", ".speech", markup.replace("&amp;", "&")],
    ["Changes", ".line-added", markup],
  ]) {
    await page.getByRole("link", { name: tab }).click();
    expect(await page.locator(place).first().textContent()).toContain(text);
    expect(await page.locator("#made, img, body script").count()).toBe(0);
  }
  expect(faults).toEqual([]);
});

test("without the token the page only reads, keeps what was typed, and catches up after a restart", async () => {
  const repo = worked("true");
  const api = await served(repo);
  const { page } = await browse(api.origin);
  await sees(page, "Read only");
  await page.getByRole("button", { name: "New issue" }).click();
  await page.getByLabel("Title").fill("Kept");
  await page.getByRole("button", { name: "Create issue" }).click();
  await sees(page, "This needs the token");
  expect(await page.getByLabel("Title").inputValue()).toBe("Kept");
  await page.keyboard.press("Escape");

  await api.daemon.kill();
  await sees(page, "Offline");
  await repo.issue("Made while away");
  await served(repo, ["--port", api.port]);
  await page.getByRole("region", { name: "In review" }).getByText("Made while away").waitFor();
  await page.getByText("Read only", { exact: true }).waitFor();
});

test("off loopback the printed address works, live and after a reload", async () => {
  const api = await served(worked("true", { server: { host: "0.0.0.0" } }));
  const { page, faults } = await browse(api.url);
  await sees(page, "No issues yet");
  await page.reload();
  await api.create("Seen from afar");
  await sees(page, "Seen from afar");
  await page.getByText("Live", { exact: true }).waitFor();
  expect(faults).toEqual([]);
});

test("the buttons message, stop and retry a running issue", async () => {
  const repo = worked(`cat >> "$OUT/prompts"; ${waitFor("go")}`);
  const api = await served(repo);
  await api.create("Long");
  const { page } = await browse(`${api.url}#/issue?id=R-1`);
  await stands(page, "Running");
  await page.getByRole("button", { name: "Message" }).click();
  await page.getByRole("textbox", { name: "Message" }).fill("Mind the gap");
  await page.getByRole("button", { name: "Queue message" }).click();
  await sees(page, "Queued for the agent");
  await page.getByRole("button", { name: "Stop" }).click();
  await stands(page, "Stopped");
  repo.release("go");
  await page.getByRole("button", { name: "Retry" }).click();
  await stands(page, "Complete");
  expect(repo.trace("prompts")).toContain("Mind the gap");
});

test("a long lane, description and transcript each show a part, and the rest on request", async () => {
  const repo = worked("true", { tracker: { kind: "local", required_labels: ["agent"] } });
  const api = await served(repo);
  const issue = await api.create("First", { body: `${"word ".repeat(500)}The end` });
  for (let count = 2; count <= 30; count++) await api.create(`Number ${count}`);
  const store = openStore(join(repo.dir, ".git", "rostrum", "WORKFLOW.db"), () => {});
  const say = (from, to) =>
    store.transaction(() => {
      for (let line = from; line < to; line++)
        store.journal.append(issue, { type: "agent_text", agent: "worker", text: `${line}` });
    });
  say(0, 400);
  const { page, faults } = await browse(api.url);

  await expect.poll(() => page.getByRole("article").count()).toBe(25);
  await page.getByRole("button", { name: "Next" }).click();
  await expect.poll(() => page.getByRole("article").count()).toBe(5);
  await page.getByLabel("Search issues").fill("r-1");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Show all" }).click();
  await sees(page, "The end");

  await page.getByRole("link", { name: "Transcript" }).click();
  await page.getByRole("button", { name: "Show earlier" }).click();
  say(400, 1100);
  store.close();
  const lines = Array.from({ length: 1100 }, (_, line) => `${line}`);
  await expect.poll(() => page.locator(".speech .markdown").allTextContents()).toEqual(lines);
  expect(faults).toEqual([]);
});
