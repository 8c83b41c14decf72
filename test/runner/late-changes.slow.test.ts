import { expect, test } from "vitest";
import {
  CLI,
  counted,
  keepPrompt,
  oneIssue,
  project,
  runFirst,
  runUntil,
  script,
  verdict,
  waitFor,
} from "../support/project.ts";
import { isAlive } from "../support/scratch.ts";

test.each([
  ["success", "accept", "succeeded"],
  ["a final rejection", "reject", "parked"],
])("a crash in after_run runs that hook again, and leaves %s as it was", async (_name, decision, status) => {
  const after_run = `${counted("after")}; [ $n -gt 1 ] || sleep 300; echo > "$OUT/pushed"`;
  const reviewer = script(`${counted("asked")}; ${verdict(decision, "No")}`);
  const settings = { steps: [{ look: { skill: "look" } }], agents: { reviewer }, hooks: { after_run } };
  const where = await oneIssue("true", settings, { files: { "skills/look.md": "Look." } });
  await (await runUntil(where, "after")).kill("SIGKILL");
  expect((await where.rostrum("retry", "R-1")).stdout).toContain("resumes");
  expect((await runFirst(where)).status).toEqual(status);
  expect(where.trace("asked")).toBe("\n");
  expect(where.trace("pushed")).toBe("\n");
});

test("a comment that comes too late for the agent is said to, and is kept for the next time", async () => {
  const where = await oneIssue(`${keepPrompt()}; ${waitFor("go")}`, { verify: `${counted("checks")}; [ $n -gt 1 ]` });
  const batch = await runUntil(where, "prompt.1");
  await where.rostrum("issue", "comment", "R-1", "Mind the nulls");
  where.release("go");
  expect((await batch.ended).stderr).toContain("a comment or message came too late");
  await where.rostrum("retry", "R-1");
  await runFirst(where);
  expect(where.trace("prompt.3")).toContain("Mind the nulls");
});

test("an issue that is edited after a failure starts at the first step again", async () => {
  const steps = [{ fix: { prompt: "{{ issue.title }}" } }, { test: { run: `${counted("tests")}; [ $n -gt 1 ]` } }];
  const where = await oneIssue(keepPrompt(), { steps });
  await runFirst(where);
  await where.rostrum("issue", "edit", "R-1", "--title", "Something else");
  expect((await runFirst(where)).status).toBe("succeeded");
  expect(where.trace("prompt.2")).toBe("Something else");
});

test("no further step starts for an issue that has been canceled", async () => {
  const steps = [{ fix: { prompt: "Go" } }, { deploy: { run: counted("deployed") } }];
  const where = await oneIssue(`${counted("agent")}; ${waitFor("go")}`, { steps });
  const batch = await runUntil(where, "agent");
  await where.rostrum("issue", "move", "R-1", "Canceled");
  where.release("go");
  expect((await batch.ended).stdout).toEqual(expect.stringMatching(/R-1 +canceled/));
  expect(where.trace("deployed")).toBe("");
});

test("a waiting issue can be stopped while the workflow is broken", async () => {
  const where = await oneIssue("true");
  where.write({ "WORKFLOW.md": "{{ issue.titel }}" });
  expect((await where.rostrum("stop", "R-1")).code).toBe(0);
  expect((await where.status("R-1")).standing).toBe("stopped");
});

test("a stopped issue wakes on an edit, even with no daemon in between", async () => {
  const where = await oneIssue("true");
  await where.rostrum("stop", "R-1");
  await where.rostrum("issue", "edit", "R-1", "--body", "More");
  expect((await runFirst(where, "R-1")).status).toBe("succeeded");
});

test("an approval holds only for the step and the variables that were shown", async () => {
  const workflow = (command) =>
    `vars: { to: staging }\nsteps:\n  - deploy: { approve: true, run: '${command} {{ to }} > "$OUT/to"' }`;
  const where = project({ "WORKFLOW.yaml": workflow("echo") }, { git: false });
  await runFirst(where);
  await where.rostrum("approve");
  expect((await runFirst(where, "--var", "to=production")).status).toBe("awaiting_approval");
  await where.rostrum("approve");
  where.write({ "WORKFLOW.yaml": workflow("printf %s") });
  expect((await runFirst(where)).status).toBe("awaiting_approval");
  expect(where.trace("to")).toBe("");
  await where.rostrum("approve");
  expect((await runFirst(where)).status).toBe("succeeded");
  expect(where.trace("to")).toBe("production");
});

test("a waiting step that is rejected, with no earlier step to answer, parks the issue", async () => {
  const where = await oneIssue("true", { steps: [{ deploy: { approve: true, run: "true" } }] });
  await runFirst(where);
  await where.rostrum("reject", "R-1", "--notes", "Not today");
  expect(await runFirst(where, "R-1")).toMatchObject({
    code: 1,
    status: "parked",
    error: expect.stringContaining("Not today"),
  });
});

test("an observer that labels the issue does not renew its budget", async () => {
  const label = `${counted("turns")}; cd {{workflow_dir}}; node "$CLI" issue edit R-1 --label turn$((n))`;
  const where = await oneIssue("true", {
    tracker: { transitions: { success: "In Progress" } },
    hooks: { turn_end: label },
  });
  where.env.CLI = CLI;
  expect((await runFirst(where)).status).toBe("succeeded");
  expect((await where.json("run")).runs).toEqual([]);
  expect(where.trace("turns")).toBe("\n");
});

test("work that cannot be committed parks the issue, rather than being paid for again", async () => {
  const where = await oneIssue("touch work.txt");
  where.git("config", "commit.gpgsign", "true");
  where.git("config", "gpg.program", "false");
  expect(await runFirst(where)).toMatchObject({
    status: "parked",
    error: expect.stringContaining("could not be committed"),
  });
});

test("a step's background child ends before that step runs again, and an earlier step's lives on", async () => {
  const serve = (name) => `sleep 300 & echo $! >> "$OUT/${name}"`;
  const run = `${serve("own")}; ${counted("tests")}; [ $n -gt 1 ] && touch report && ${waitFor("go")}`;
  const steps = [{ start: { run: serve("shared") } }, { fix: { prompt: "Go" } }, { test: { run, on_reject: "fix" } }];
  const where = await oneIssue("true", { steps });
  const batch = where.start("run");
  await expect.poll(() => where.trace("tests")).toBe("\n\n");
  expect([where.trace("shared"), ...where.trace("own").trim().split("\n")].map(isAlive)).toEqual([true, false, true]);
  where.release("go");
  expect((await batch.ended).stderr).toContain("left changes in the workspace that are not on rostrum/R-1");
});
