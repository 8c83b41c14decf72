// What people do while landing is under way.
import { expect, test } from "vitest";
import { startGithub } from "../support/github-server.ts";
import { counted, markdown, oneIssue, project, script, waitFor } from "../support/project.ts";

/** An issue whose request has had a review, and whose round lasts until `go` is released. */
async function inRound() {
  const github = await startGithub();
  const where = project({}, { env: github.env });
  where.git("fetch", "-q", github.gitDir(), "HEAD");
  where.git("reset", "-q", "--hard", "FETCH_HEAD");
  const worker = script(`${counted("work")}; [ $n = 1 ] || ${waitFor("go")}; echo $n >> GH-1`);
  const tracker = { ...github.tracker, transitions: { success: "in-review", merged: "landed" } };
  const settings = { tracker, pull_request: true, landing: true, polling: { interval_ms: 50 }, agents: { worker } };
  where.write({ "WORKFLOW.md": markdown(settings) });
  const subject = github.add();
  await where.json("run");
  const { team } = github;
  team.review(1000, "teammate", { decision: "changes_requested", text: "Again." });
  await where.serve();
  await expect.poll(() => where.trace("work")).toBe("\n\n");
  return { ...where, github, team, subject };
}

test("a merge by a person that closes the issue during a round is noticed", async () => {
  const where = await inRound();
  where.team.merge(1000, { method: "squash" });
  where.subject.state = "closed";
  await expect.poll(() => where.status("GH-1")).toMatchObject({ standing: "complete", landing: { state: "merged" } });
  await expect.poll(() => where.subject.labels).toContain("landed");
});

test("the round of an issue that is deleted is called off", async () => {
  const where = await inRound();
  where.subject.deleted = true;
  await expect
    .poll(() => where.status("GH-1"))
    .toMatchObject({ standing: "stopped", detail: expect.stringContaining("no longer in the tracker") });
});

test("a round's work reaches a request that was closed during it, once that is reopened", async () => {
  const where = await inRound();
  const { team, github } = where;
  team.close(1000);
  where.release("go");
  await expect.poll(async () => (await where.status("GH-1")).landing.state).toBe("closed");
  expect(github.pulls).toMatchObject([{ state: "closed" }]);
  github.pulls[0].state = "open";
  await expect.poll(() => team.pullAt(1000).remarks).toHaveLength(1);
  expect(team.git(["show", "rostrum/GH-1:GH-1"])).toBe("1\n2");
  expect(team.pullAt(1000).remarks[0].text).toContain(`pushed ${team.tip("rostrum/GH-1")}`);
});

test.for(["closed", "merged"])(
  "a request that is %s while its round pushes stays so, and gets no successor",
  async (state) => {
    const where = await inRound();
    const { team, github } = where;
    github.intercept = ({ method, path }) => {
      if (method !== "POST" || !path.endsWith("/git-receive-pack")) return;
      if (state === "closed") team.close(1000);
      else team.merge(1000, { method: "squash" });
    };
    where.release("go");
    await expect.poll(async () => (await where.status("GH-1")).landing.state).toBe(state);
    expect(github.pulls).toMatchObject([{ state }]);
    expect(team.git(["show", "rostrum/GH-1:GH-1"])).toBe("1\n2");
    if (state === "merged")
      expect((await where.rostrum("logs", "GH-1")).stdout).toContain("work stays on rostrum/GH-1");
  },
);

test("a rejection takes back an accept, even if the agent then changes nothing", async () => {
  const where = await oneIssue("echo new > list", {}, { files: { list: "first\n" } });
  await where.json("run");
  where.write({ list: "in the way\n" });
  expect(await where.json("accept", "R-1")).toMatchObject({ landing: { state: "open" } });
  await where.json("reject", "R-1", "--notes", "On second thoughts, no.");
  where.git("checkout", "list");
  await where.json("run");
  expect([(await where.status("R-1")).landing.state, where.git("show", "main:list")]).toEqual(["open", "first"]);
});

test("a request that is reopened during an outage is noticed afterwards", async () => {
  const where = await inRound();
  const { team, github } = where;
  team.close(1000);
  where.release("go");
  await expect.poll(async () => (await where.status("GH-1")).landing.state).toBe("closed");
  let refusals = 4;
  github.intercept = ({ path }) => (path.endsWith("/pulls/1000") && refusals-- > 0 ? { status: 503 } : undefined);
  github.pulls[0].state = "open";
  await expect.poll(() => team.pullAt(1000).remarks).toHaveLength(1);
});
