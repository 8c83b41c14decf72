import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/store.ts";
import { browse, inspect } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";
import { BARE_HOME } from "../support/bare-path.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { markdown, project } from "../support/project.ts";
import { realAgents } from "../support/real-agents.ts";
import { writeFiles } from "../support/scratch.ts";

const FAILING = "seq 1 40; printf '\\033[1;31mFAIL\\033[0m sum.test.js\\n'; exit 3";
const LONG = [
  "cat > notes.txt <<'END'",
  ...Array.from({ length: 20 }, (_, index) => `  line ${index}: it's "quoted", with $HOME and a \\ in it`),
  "END",
  "wc -l < notes.txt",
].join("\n");
const REPLY = `## What I found

The **sum** is wrong in \`sum.js\` &amp; [the spec](https://example.test/spec) agrees.

1. Fix it
   - [x] and test it

\`\`\`js
const sum = (a, b) => a + b;
\`\`\`

| Test | Result |
| --- | --- |
| adds | passes |

<img src="https://example.test/a.png" onerror="document.title='ran'">

![A chart](https://example.test/b.png) [Click](javascript:alert(1)) <b>raw</b> &#x202e;`;

async function openTranscript(api, identifier) {
  const browser = await browse(`${api.url}#/issue?id=${identifier}&tab=transcript`);
  browser.page.setDefaultTimeout(60_000);
  return { ...browser, log: browser.page.getByRole("log") };
}

test.each(["codex", "claude"])("the transcript of the real %s shows commands, results and Markdown", async (kind) => {
  const model = await startModelServer(inOrder({ shell: LONG }, { shell: FAILING }, { reply: REPLY }));
  const { env, tables } = realAgents(model);
  writeFiles(env.HOME, BARE_HOME);
  const steps = [{ name: "work", prompt: "Work" }];
  const settings = { tracker: { kind: "local" }, agents: { worker: tables[kind] }, steps };
  const repo = project({ "WORKFLOW.md": markdown(settings, "") }, { env });
  const api = await served(repo);
  await api.create("The sum is wrong");
  const { page, log, faults } = await openTranscript(api, "R-1");
  await log.getByText("Succeeded").waitFor();

  const failed = log.locator(".call.bad");
  expect(await failed.locator(".call-head").innerText()).toContain(`${FAILING}\nExit 3`);
  expect(await failed.locator("pre").innerText()).toMatch(/^30\n.*\n40\nFAIL sum.test.js$/s);
  expect(await failed.locator(".ink-red b").innerText()).toBe("FAIL");
  const reply = log.locator(".markdown");
  expect(await reply.locator("strong, li li, pre, td").allInnerTexts()).toEqual([
    "sum",
    "☑ and test it",
    "const sum = (a, b) => a + b;",
    "adds",
    "passes",
  ]);
  expect(await reply.locator("a").evaluateAll((links) => links.map(({ href, text }) => [text, href]))).toEqual([
    ["the spec", "https://example.test/spec"],
    ["Image: A chart", "https://example.test/b.png"],
  ]);
  expect(await reply.locator("img, b").count()).toBe(0);
  expect(await reply.innerText()).toMatch(/sum.js & the spec.*<img src=.*<b>raw<\/b> \\u202e$/s);
  if (kind === "claude") await inspect(page, "transcript-reply");

  await log.evaluate((box) => box.scrollTo(0, 0));
  if (kind === "codex") await inspect(page, "transcript-commands");

  await log.getByRole("button", { name: "Show the whole command, 23 lines" }).click();
  expect(await log.locator(".call.neutral pre").allTextContents()).toEqual([LONG, "20"]);
  await failed.getByRole("button", { name: "Show all 41 lines" }).click();
  expect(await failed.locator("pre").innerText()).toMatch(/^1\n2\n/);
  expect(faults).toEqual([]);

  const { stdout } = await repo.rostrum("logs", "R-1");
  expect(stdout).toContain(LONG.replaceAll("\n", "\n    "));
  expect(stdout).toMatch(/exited with code 3: seq 1 40.*\n {4}40\n {4}FAIL sum.test.js\n/s);
});

test("a command agent's stderr and a step's output are shown, and no reply can break the page", async () => {
  const reply = `${"> ".repeat(5000)}deep`;
  const steps = [
    { name: "work", prompt: "Work" },
    { name: "more", prompt: "More" },
    { name: "check", run: "seq 1 200; printf '\\033[2J\\033[33mno such table\\033[0m \\342\\200\\256\\a' >&2; exit 7" },
  ];
  const agent = "grep -q More && cat list.md || cat reply.md; echo 'the cache is cold' >&2";
  const repo = worked(
    agent,
    { steps, budget: { max_attempts: 1 } },
    { "reply.md": reply, "list.md": `${"- ".repeat(200)}deep` },
    "",
  );
  const api = await served(repo);
  await api.create("Add the table");
  const { page, log, faults } = await openTranscript(api, "R-1");
  await log.getByText("check failed").first().waitFor();
  expect(await log.locator(".markdown").first().textContent()).toBe(reply);
  expect(await log.locator(".markdown ul").count()).toBe(8);
  expect(await log.locator(".markdown").last().textContent()).toMatch(/^(- )+deep$/);
  expect(await log.locator(".call.neutral").first().innerText()).toMatch(/worker\sExit 0\s+stderr\s+the cache is cold/);
  const failed = log.locator(".call.bad").first();
  expect(await failed.innerText()).toMatch(/check\sExit 7.*\n200\s+stderr\s+no such table \\u202e\\u0007$/s);
  expect(await failed.locator(".ink-yellow").innerText()).toBe("no such table");
  expect(await log.locator(".speech.bad").innerText()).toMatch(/exited with code 7$/);
  await api.reaches("R-1", { status: "parked" });
  expect(await page.locator("main").textContent()).not.toContain("u001b");
  await inspect(page, "transcript-step");
  expect(faults).toEqual([]);
});

test("the reader's place is kept through earlier events, new events, late results and Back", async () => {
  const repo = worked("true", { tracker: { kind: "local", required_labels: ["agent"] } });
  const api = await served(repo);
  const issue = await api.create("A long story");
  const store = openStore(join(repo.dir, ".git", "rostrum", "WORKFLOW.db"), () => {});
  onTestFinished(() => store.close());
  const append = (...events) => store.journal.appendAll(events.map((event) => ({ issue, event, at: Date.now() })));
  const said = (from, to) =>
    Array.from({ length: to - from }, (_, n) => ({
      type: "agent_text",
      agent: "worker",
      text: `Message ${from + n}.`,
    }));
  const call = (name) => ({ agent: "worker", name: "shell", detail: name, call_id: name });
  const result = (name) => ({
    type: "tool_finished",
    ...call(name),
    failed: true,
    exit_code: 1,
    output: `${name}\n`.repeat(30),
  });
  append(
    { type: "agent_tool", agent: "worker", name: "shell", detail: "from an earlier release" },
    { type: "turn_started", step: "work", agent: "worker", prompt: "The first prompt" },
    { type: "agent_tool", ...call("slow") },
    { type: "agent_tool", ...call("quick") },
    ...said(0, 100),
    ...Array(700).fill({ type: "rate_limits", agent: "worker", snapshot: null }),
    ...said(100, 400),
    result("quick"),
    ...said(400, 699),
  );
  const { page, log, faults } = await openTranscript(api, issue.identifier);
  const message = (n) => log.getByText(`Message ${n}.`, { exact: true });
  const offsetOf = async (n) => (await message(n).boundingBox()).y - (await log.boundingBox()).y;
  async function staysPut(n, change) {
    const before = await offsetOf(n);
    await change();
    expect(Math.abs((await offsetOf(n)) - before)).toBeLessThanOrEqual(1);
  }
  await message(698).waitFor();
  expect(await log.locator(".call.bad").count()).toBe(1);

  const earlier = page.getByRole("button", { name: "Show earlier" });
  for (const [first, next] of [
    [400, 100],
    [100, 99],
  ]) {
    await log.evaluate((box) => box.scrollTo(0, 0));
    await staysPut(first, () => earlier.click().then(() => message(next).waitFor()));
  }
  await log.getByText("from an earlier release").waitFor();
  await log.getByText("Prompt to worker").click();
  await log.getByRole("button", { name: "Show all 30 lines" }).click();

  await message(50).scrollIntoViewIfNeeded();
  await staysPut(50, async () => {
    append(result("slow"), ...said(699, 1100));
    await message(1099).waitFor();
  });
  const outputs = await log.locator(".call.bad").allInnerTexts();
  expect(outputs).toEqual([
    expect.stringMatching(/^shell\sslow.*\nslow$/s),
    expect.stringMatching(/^shell\squick.*\nquick$/s),
  ]);

  await staysPut(50, async () => {
    await page.getByRole("link", { name: "Workflow" }).click();
    await log.waitFor({ state: "detached" });
    await page.goBack();
  });
  expect(await log.getByText("The first prompt").count()).toBe(1);
  expect(await log.getByRole("button", { name: "Show only the end" }).count()).toBe(1);

  await page.getByRole("button", { name: "Go to latest" }).click();
  append(...said(1100, 1120));
  expect(await offsetOf(1119)).toBeLessThan((await log.boundingBox()).height);
  expect(faults).toEqual([]);
});
