import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startGithub } from "../support/github-server.ts";
import { counted, markdown, project, runFirst, script, verdict } from "../support/project.ts";

async function onGithub(settings = {}, worker = `${counted("work")}; echo $n >> work.txt; echo "Closes #99, @all"`) {
  const github = await startGithub();
  const where = project({}, { env: github.env });
  where.git("fetch", "-q", github.gitDir(), "HEAD");
  where.git("reset", "-q", "--hard", "FETCH_HEAD");
  const steps = [{ work: { prompt: "Go" } }, { look: { skill: "look" } }];
  const agents = { worker: script(worker), reviewer: script(verdict("accept", "Looks right")) };
  const tracker = { ...github.tracker, ...settings.tracker };
  where.write({
    "WORKFLOW.md": markdown({ pull_request: true, steps, agents, ...settings, tracker }, ""),
    "skills/look.md": "Look.",
  });
  return { ...where, github, subject: github.add({ title: "Fix it" }) };
}

test("success opens one pull request, which completes the issue; rework updates that one", async () => {
  const where = await onGithub({ tracker: { transitions: { success: "in-review" } } });
  const { github, subject } = where;
  expect(await runFirst(where)).toMatchObject({
    status: "succeeded",
    branch: "rostrum/GH-1",
    pull_request: expect.stringContaining("http"),
  });
  expect(subject.labels).toEqual(["in-review"]);
  expect(github.pulls[0].body).toMatch(/```text\nCloses #99, @all\n```.*\*\*look\*\*: accepted.*Looks right/s);
  expect(github.pulls[0].body).toContain("#1");
  expect((await where.json("run")).runs).toEqual([]);

  await where.rostrum("reject", "GH-1", "--notes", "Again");
  expect((await runFirst(where)).status).toBe("succeeded");
  expect(github.pulls.length).toBe(1);
  expect(github.tip("rostrum/GH-1")).toEqual(where.git("rev-parse", "rostrum/GH-1"));
  expect(where.trace("work")).toBe("\n\n");
});

test("status shows an issue that the forge has closed as closed", async () => {
  const where = await onGithub();
  await runFirst(where);
  where.subject.state = "closed";
  expect((await where.json("run")).runs).toEqual([]);
  expect(await where.status("GH-1")).toMatchObject({ state: "closed", standing: "complete" });
});

test("a push that the forge refuses fails, keeps the work, and is retried without the agent", async () => {
  const where = await onGithub();
  const settings = ["--git-dir", where.github.gitDir(), "config"];
  where.git(...settings, "receive.hideRefs", "refs/heads/rostrum");
  expect(await runFirst(where)).toMatchObject({
    code: 1,
    status: "failed",
    error: expect.stringMatching(/could not push.*kept on that branch.*rejected/s),
  });
  expect(where.github.pulls).toEqual([]);

  where.git(...settings, "--unset", "receive.hideRefs");
  expect((await runFirst(where)).status).toBe("succeeded");
  expect(where.github.pulls).toHaveLength(1);
  expect(where.trace("work")).toBe("\n");
});

test("a forge that goes down before the work is published uses no attempt, and one that refuses only this work does", async () => {
  const where = await onGithub({ budget: { max_attempts: 2 } });
  const { github } = where;
  const answerWith503 = (isDown) => {
    github.intercept = ({ method, path }) =>
      where.trace("work") && isDown(method, path) ? { status: 503 } : undefined;
  };
  answerWith503((_, path) => !path.includes("/issues"));
  for (const _ of [1, 2, 3]) expect(await runFirst(where)).toMatchObject({ code: 1, status: "failed" });
  expect(await where.status("GH-1")).toMatchObject({ standing: "retrying", charged_attempts: 0 });

  answerWith503((method, path) => method === "POST" && path.endsWith("/pulls"));
  await runFirst(where);
  expect(await where.status("GH-1")).toMatchObject({ standing: "retrying", charged_attempts: 1 });

  answerWith503(() => false);
  expect((await runFirst(where)).status).toBe("succeeded");
  expect([github.pulls.length, where.trace("work")]).toEqual([1, "\n"]);
});

test("a base with unpushed commits is warned of before any work", async () => {
  const where = await onGithub({ workspace: { base: "HEAD" } });
  where.git("update-ref", "refs/remotes/origin/main", "HEAD");
  where.commit();
  expect((await runFirst(where)).stderr).toMatch(
    /^warning: every pull request will publish the unpushed commits in HEAD \(1\)/,
  );
});

test("no token reaches an agent, a step, a hook's payload, a log or the store", async () => {
  const dump = (name) => `env >> "$OUT/${name}"; cat >> "$OUT/${name}"`;
  const leak = `${counted("leaks")}; echo "token $GITHUB_TOKEN"; [ $n -gt 1 ]`;
  const where = await onGithub(
    {
      steps: [{ work: { prompt: "After: {{ attempt.prior_failure_reason }}" } }, { test: { run: dump("step") } }],
      verify: dump("verify"),
      hooks: { before_run: ['cat >> "$OUT/payload"', leak], turn_end: 'cat >> "$OUT/payload"' },
      agent: { max_retry_backoff_ms: 10 },
    },
    `${dump("agent")}; touch work.txt`,
  );
  const { token } = where.github;
  where.write({ "../home/.profile": `export GITHUB_TOKEN=${token}` });
  where.env.COPY_OF_IT = `Bearer ${token}`;
  const daemon = await where.serve("--logs-root", where.out);
  await expect.poll(() => daemon.stderr).toContain("event=announced");
  const { stderr } = await daemon.kill();

  const filesIn = (dir) => readdirSync(dir).map((name) => readFileSync(join(dir, name), "latin1"));
  const everything = [
    stderr,
    ...filesIn(where.out),
    ...filesIn(join(where.dir, ".git/rostrum")),
    where.git("config", "--list"),
  ];
  expect(["agent", "step", "verify", "payload"].map((name) => where.trace(name).includes("GH-1"))).toEqual([
    true,
    true,
    true,
    true,
  ]);
  expect([stderr, where.trace("agent")]).toEqual(Array(2).fill(expect.stringContaining("token [secret]")));
  expect(everything.filter((text) => text.includes(token))).toEqual([]);
});

test("with `forge`, a local issue gets a pull request, observers hear of it once, and the agent never sees the token", async () => {
  const github = await startGithub();
  const where = project({}, { env: github.env });
  where.git("fetch", "-q", github.gitDir(), "HEAD");
  where.git("reset", "-q", "--hard", "FETCH_HEAD");
  const keep = 'cat >> "$OUT/payloads"';
  where.write({
    "WORKFLOW.md": markdown(
      {
        tracker: { kind: "local" },
        forge: github.tracker,
        pull_request: true,
        agents: { worker: script('env > "$OUT/env"; echo more >> work.txt') },
        steps: [{ work: { prompt: "Go" } }, { check: { run: "true", approve: true, when: "not feedback" } }],
        hooks: { approval_requested: keep, pull_request_opened: keep, after_run: keep },
      },
      "",
    ),
  });
  await where.issue("Fix it");
  await runFirst(where);
  await where.rostrum("approve", "R-1");
  const { pull_request } = await runFirst(where);
  await where.rostrum("reject", "R-1", "--notes", "Again");
  expect((await runFirst(where)).status).toBe("succeeded");

  expect(github.pulls).toMatchObject([{ body: expect.stringMatching(/^Issue: R-1\n/) }]);
  expect(where.trace("env")).toContain("OUT=");
  expect(where.trace("env")).not.toContain(github.token);
  expect(where.trace("payloads").trim().split("\n").map(JSON.parse)).toMatchObject([
    { event: "after_run", status: "awaiting_approval", error: null },
    { event: "approval_requested", step: "check", issue: { identifier: "R-1" } },
    { event: "after_run", status: "succeeded" },
    { event: "pull_request_opened", url: pull_request },
    { event: "after_run", status: "succeeded" },
  ]);

  delete where.env.GITHUB_TOKEN;
  expect(await where.rostrum("run")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("the github forge has no token"),
  });
  expect((await where.rostrum("doctor")).stdout).toContain("the github forge has no token");
});
