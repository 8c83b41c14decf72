// What Rostrum says that it will do, it does, across outages and restarts.
import { describe, expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startGithub } from "../support/github-server.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import {
  counted,
  keepPrompt,
  markdown,
  oneIssue,
  project,
  runFirst,
  runUntil,
  script,
  waitFor,
} from "../support/project.ts";

async function onGithub(worker, { tracker, ...settings } = {}) {
  const github = await startGithub();
  const where = project({}, { env: github.env });
  where.git("fetch", "-q", github.gitDir(), "HEAD");
  where.git("reset", "-q", "--hard", "FETCH_HEAD");
  const transitions = { start: "working", success: "in-review", parked: "stuck" };
  where.write({
    "WORKFLOW.md": markdown({
      tracker: { ...github.tracker, transitions, ...tracker },
      agents: { worker: script(worker) },
      polling: { interval_ms: 100 },
      ...settings,
    }),
  });
  const refuse = (method, answer) => {
    github.intercept = (request) => (request.method === method ? answer : undefined);
  };
  const mend = () => refuse(null);
  return { ...where, github, refuse, mend, subject: github.add({ labels: ["agent"] }) };
}

describe("an approval", () => {
  test.each(["SIGTERM", "SIGKILL"])("is for one start, also when %s cuts the step off", async (signal) => {
    const where = await oneIssue("true", {
      steps: [{ deploy: { approve: true, run: `${counted("deploys")}; sleep 300` } }],
    });
    await runFirst(where);
    await where.rostrum("approve", "R-1");
    await (await runUntil(where, "deploys")).kill(signal);
    expect(await runFirst(where)).toMatchObject({
      status: "awaiting_approval",
      reason: expect.stringContaining("again: it was approved and started, but was cut off"),
    });
    expect(where.trace("deploys")).toBe("\n");
  });

  test("is refused for an issue that is canceled, as are `reject` and `retry`", async () => {
    const where = await oneIssue("true", { steps: [{ deploy: { approve: true, run: "true" } }] });
    await runFirst(where);
    await where.rostrum("issue", "move", "R-1", "Canceled");
    const refused = { code: 2, stderr: expect.stringContaining("R-1 is Canceled, so it cannot run; reopen it first") };
    expect(await where.rostrum("approve", "R-1")).toMatchObject(refused);
    expect(await where.rostrum("reject", "R-1", "--notes", "No")).toMatchObject(refused);
    await where.rostrum("stop", "R-1");
    expect(await where.rostrum("retry", "R-1")).toMatchObject(refused);
    expect((await where.status("R-1")).standing).toBe("stopped");
  });
});

describe("a write to the tracker", () => {
  test.each([
    ["retry", "GET"],
    ["reject", "DELETE"],
  ])("that `%s` could not make, since each %s failed, is made by the next batch", async (command, method) => {
    const where = await onGithub(counted("turns"));
    await runFirst(where);
    where.refuse(method, { status: 403, body: { message: "Forbidden" } });
    const notes = command === "reject" ? ["--notes", "Again"] : [];
    expect((await where.rostrum(command, "GH-1", ...notes)).stdout).toContain("but not yet");
    expect(where.subject.labels).toContain("in-review");
    where.mend();
    expect((await runFirst(where)).status).toBe("succeeded");
    expect(where.trace("turns")).toBe("\n\n");
  });

  test("that was refused is made later, with its comment once, and is not taken for a person's change", async () => {
    const where = await onGithub(`${counted("turns")}; false`, { budget: { max_attempts: 1 } });
    where.refuse("POST", { status: 403, body: { message: "Forbidden" } });
    expect((await runFirst(where)).stderr).toContain("could not move the issue to stuck");
    where.mend();
    await where.rostrum("run");
    await where.rostrum("run");
    expect(where.subject.labels).toEqual(["agent", "stuck"]);
    expect(where.subject.comments).toEqual([expect.stringContaining("Rostrum parked this issue")]);
    expect(where.trace("turns")).toBe("\n");
  });

  test("is dropped when a person has moved the issue in the meantime", async () => {
    const where = await onGithub("true");
    where.refuse("POST", { status: 403, body: { message: "Forbidden" } });
    await runFirst(where);
    where.mend();
    where.subject.state = "closed";
    await where.rostrum("run");
    expect(where.subject.labels).toEqual(["agent"]);
  });

  test("reopens no issue that a person has closed, whatever label is left on it", async () => {
    const where = await onGithub(counted("turns"));
    await runFirst(where);
    where.refuse("GET", { status: 403, body: { message: "Forbidden" } });
    await where.rostrum("retry", "GH-1");
    where.mend();
    where.subject.state = "closed";
    await where.rostrum("run");
    expect(where.subject.state).toBe("closed");
    expect(where.trace("turns")).toBe("\n");
    expect((await where.rostrum("retry", "GH-1")).stderr).toContain("reopen it first");
  });

  test("is not taken for a person's change when the read after it fails", async () => {
    const where = await onGithub(`${counted("turns")}; false`);
    await runFirst(where);
    where.github.intercept = () => (where.subject.labels.includes("working") ? undefined : { status: 403, body: {} });
    await where.rostrum("stop", "GH-1");
    where.mend();
    await where.rostrum("run");
    expect(where.subject.labels).toEqual(["agent"]);
    expect(where.trace("turns")).toBe("\n");
  });

  test("is not made twice when the read after it fails", async () => {
    const where = await onGithub("false", { budget: { max_attempts: 1 } });
    const forbidden = { status: 403, body: {} };
    where.github.intercept = ({ path }) => (path.endsWith("/comments") ? forbidden : undefined);
    await runFirst(where);
    where.github.intercept = () => (where.subject.comments.length > 0 ? forbidden : undefined);
    await where.rostrum("run");
    where.mend();
    await where.rostrum("run");
    expect(where.subject.comments).toHaveLength(1);
  });

  test("holds nothing that a process printed", async () => {
    const where = await onGithub("echo private-$((6 * 7)) >&2; exit 127", { budget: { max_attempts: 1 } });
    expect((await runFirst(where)).error).toContain("private-42");
    expect(where.subject.comments[0]).toContain("budget.max_attempts is 1");
    expect(where.subject.comments[0]).not.toContain("private-42");
  });
});

describe("`stop` takes the `start` label off", () => {
  test("an issue that is running", async () => {
    const where = await onGithub(`${counted("turns")}; sleep 300`);
    const batch = await runUntil(where, "turns");
    expect(where.subject.labels).toContain("working");
    await where.rostrum("stop", "GH-1");
    await batch.ended;
    expect(where.subject.labels).toEqual(["agent"]);
  });

  test("an issue that waits for a retry, and that does not wake it", async () => {
    const where = await onGithub("false");
    await runFirst(where);
    await where.rostrum("stop", "GH-1");
    expect(where.subject.labels).toEqual(["agent"]);
    expect((await where.json("run")).runs).toEqual([]);
  });
});

test.each([
  ["`verify`", (wait) => ({ verify: wait })],
  ["`after_run`", (wait) => ({ verify: counted("checks"), hooks: { after_run: wait } })],
])("a message that comes during %s starts another round", async (_name, settings) => {
  const where = await oneIssue(keepPrompt(), settings(`${counted("waits")}; ${waitFor("go")}`));
  const batch = await runUntil(where, "waits");
  await where.rostrum("say", "R-1", "Mind the nulls");
  where.release("go");
  expect((await batch.ended).code).toBe(0);
  expect(where.trace("prompt")).toBe("\n\n");
  expect(where.trace("prompt.2")).toContain("Mind the nulls");
  expect(where.trace("waits")).toBe("\n\n");
  expect((await where.status("R-1")).standing).toBe("complete");
});

describe("a parked issue that is moved away and back runs again", () => {
  const settings = { budget: { max_attempts: 1 } };

  test("on the local tracker, with no daemon in between", async () => {
    const where = await oneIssue(`${counted("turns")}; [ $n -gt 1 ]`, {
      ...settings,
      tracker: { kind: "local", transitions: { parked: "In Progress" } },
    });
    await runFirst(where);
    await where.rostrum("issue", "move", "R-1", "Draft");
    await where.rostrum("issue", "move", "R-1", "In Progress");
    expect((await runFirst(where)).status).toBe("succeeded");
  });

  test("on a tracker that is polled", async () => {
    const tracker = { transitions: {}, required_labels: ["agent"] };
    const where = await onGithub(`${counted("turns")}; false`, { ...settings, tracker });
    const daemon = await where.serve();
    const noted = () => daemon.stderr.match(/event=announced/g)?.length;
    await expect.poll(noted).toBe(1);
    where.subject.labels = [];
    await expect.poll(noted).toBe(2);
    where.subject.labels = ["agent"];
    await expect.poll(() => where.trace("turns")).toBe("\n\n");
  });
});

test("a run that is stopped because its issue was moved on names the work that got no pull request", async () => {
  const settings = { pull_request: true, tracker: { required_labels: ["agent"] } };
  const where = await onGithub(`touch work.txt; ${counted("turns")}; sleep 300`, settings);
  const batch = await runUntil(where, "turns");
  where.subject.labels = ["needs review"];
  expect((await batch.ended).stderr).toContain("the run ended before it pushed rostrum/GH-1 for a pull request");
});

test("an agent that hands its issue over with the tracker's tool still gets its checks and its pull request", async () => {
  const handOver = {
    tool: "github_api",
    input: { method: "DELETE", path: "/repos/acme/widgets/issues/1/labels/agent" },
  };
  // Longer than the grace that a run gets when anybody else moves its issue.
  const model = await startModelServer(inOrder(handOver, { shell: "touch work.txt; sleep 4" }, { reply: "Done" }));
  const where = await onGithub("", {
    agents: { worker: fakeAgents(model).tables.codex },
    tracker: { required_labels: ["agent"] },
    verify: "test -e work.txt",
    pull_request: true,
  });
  expect(await runFirst(where)).toMatchObject({
    status: "succeeded",
    steps: ["execute succeeded", "verify succeeded"],
  });
  expect(where.subject.labels).not.toContain("agent");
  expect(where.github.pulls).toHaveLength(1);
});
