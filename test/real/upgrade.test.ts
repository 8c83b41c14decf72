// What the first release has stored, today's version carries on.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { startGiteaTeam } from "../support/gitea-team.ts";
import { landingProject } from "../support/landing.ts";
import { startModelServer } from "../support/model-server.ts";
import { markdown, project } from "../support/project.ts";
import { useFirstRelease } from "../support/release.ts";

const install = useFirstRelease();

/** The issues, each named for how the release leaves it. */
const STANDINGS = {
  complete: "complete",
  parked: "parked",
  asking: "awaiting_approval",
  approved: "ready",
  skipped: "skipped",
  broken: "broken",
  retrying: "retrying",
  stopped: "stopped",
  cut_in_draft: "interrupted",
  cut_in_polish: "interrupted",
  ready: "ready",
};
const TITLES = Object.keys(STANDINGS);
const idOf = (title) => `R-${TITLES.indexOf(title) + 1}`;

const WORKED = "issue.title != 'skipped'";
const STEPS = [
  { draft: { when: WORKED, prompt: "draft {{ issue.title }}" } },
  { polish: { when: WORKED, agent: "second", prompt: "polish {{ issue.title }} after {{ steps.draft.output }}" } },
  {
    test: {
      when: WORKED,
      run: 'test {{issue.title}} != parked -o -e "$OUT/mended"',
      on_reject: "polish",
      max_rounds: 1,
    },
  },
  { note: { when: "issue.title == 'broken' and 'x' in issue.description", run: "true" } },
  {
    ship: {
      when: "issue.title in ['asking', 'approved']",
      approve: true,
      run: 'echo {{issue.title}} >> "$OUT/shipped"',
    },
  },
];

/** Each turn adds a line to the issue's file, and then ends as `mishaps` says, or well. `turns` lists them by issue. */
async function startAgents(mishaps) {
  const turns = {};
  const halted = new Set();
  const model = await startModelServer(({ prompt, prompts, results }) => {
    const [, step, title] = [...prompts.join("\n").matchAll(/\b(draft|polish) (\w+)/g)].at(-1);
    if (results.length === 0) {
      turns[title] = [...(turns[title] ?? []), { step, prompt, resumed: prompts.length > 1 }];
      return { shell: `echo ${step} >> ${title}.txt` };
    }
    const mishap = mishaps.get(`${step} ${title}`);
    if (mishap) halted.add(title);
    return mishap ?? { reply: `the ${step}-reply` };
  });
  const { claude, codex } = fakeAgents(model).tables;
  return { turns, halted, agents: { worker: claude, second: codex } };
}

test("issues in every standing are shown as before, and go on to their end with no finished step paid for again", async () => {
  const mishaps = new Map([
    ["polish retrying", { status: 400, type: "invalid_request_error", message: "A passing fault" }],
    ...["polish stopped", "draft cut_in_draft", "polish cut_in_polish"].map((turn) => [turn, { hang: true }]),
  ]);
  const { turns, halted, agents } = await startAgents(mishaps);
  const { cli, upgrade } = install();
  const settings = { tracker: { kind: "local" }, vars: { unused: 1 }, agents, steps: STEPS };
  const where = project(
    { "WORKFLOW.md": markdown(settings, ""), "backlog.csv": `title\n${TITLES.join("\n")}` },
    { cli },
  );
  const { json, rostrum, git } = where;
  const standings = async () =>
    Object.fromEntries((await json("status")).issues.map((row) => [row.title, row.standing]));

  await json("issue", "import", "backlog.csv");
  await json("run", ...TITLES.slice(0, 7).map(idOf));
  await json("approve", idOf("approved"));
  const batch = where.start("run", ...TITLES.slice(7, 10).map(idOf));
  await expect.poll(() => halted.size).toBe(mishaps.size);
  await json("stop", idOf("stopped"));
  await json("say", idOf("cut_in_polish"), "Mind the gap.");
  await json("issue", "comment", idOf("ready"), "Keep it short.");
  await expect.poll(async () => (await standings()).stopped).toBe("stopped");
  await batch.kill("SIGKILL");
  const shown = new Map();
  const diffs = ["complete", "cut_in_draft"].map((title) => `diff ${idOf(title)}`);
  for (const command of ["status", "issue list", ...diffs]) shown.set(command, await json(...command.split(" ")));
  const events = await where.events(idOf("cut_in_polish"));
  const { workspace } = shown.get("status").issues.find(({ title }) => title === "cut_in_draft");
  expect(git("-C", workspace, "status", "--short")).toBe("?? cut_in_draft.txt");

  upgrade();
  expect(await standings()).toEqual(STANDINGS);
  for (const [command, before] of shown) expect(await json(...command.split(" ")), command).toMatchObject(before);
  expect(await where.events(idOf("cut_in_polish"))).toMatchObject(events);
  expect((await rostrum("explain", idOf("asking"))).stdout).toContain("approv");
  expect(await json("report")).toMatchObject({ finished: 1, parked: 1, merged: 0 });
  expect((await json("replay")).issues.filter(({ differs }) => differs)).toEqual([]);

  mishaps.clear();
  const paid = structuredClone(turns);
  const newTurns = () =>
    Object.fromEntries(
      TITLES.map((title) => [
        title,
        (turns[title] ?? [])
          .slice(paid[title]?.length)
          .map(({ step }) => step)
          .join(" "),
      ]).filter(([, steps]) => steps),
    );
  const daemon = await where.serve("--port", "0");
  const resumed = {
    approved: "complete",
    retrying: "complete",
    cut_in_draft: "complete",
    cut_in_polish: "complete",
    ready: "complete",
  };
  await expect.poll(standings, { interval: 500 }).toEqual({ ...STANDINGS, ...resumed });
  expect(newTurns()).toEqual({
    retrying: "polish",
    cut_in_draft: "draft polish",
    cut_in_polish: "polish polish",
    ready: "draft polish",
  });
  expect([turns.cut_in_draft[1].resumed, turns.cut_in_polish[2].resumed]).toEqual([true, true]);
  expect(turns.cut_in_polish.at(-1).prompt).toContain("Mind the gap.");
  expect(turns.retrying.at(-1).prompt).toContain("after the draft-reply");
  expect(turns.ready[0].prompt).toContain("Keep it short.");
  expect(git("show", `rostrum/${idOf("cut_in_draft")}:cut_in_draft.txt`)).toBe("draft\ndraft\npolish");

  const [origin] = /http:\/\/127\.0\.0\.1:\d+/.exec(daemon.stdout + daemon.stderr);
  const ofIssues = TITLES.flatMap((title) =>
    ["", "/timeline", "/events", "/diff", "/changes"].map((part) => `v1/${idOf(title)}${part}`),
  );
  for (const route of ["v1/state", "board", "issues", "spend", "report", "workflow", ...ofIssues]) {
    const answer = await fetch(`${origin}/api/${route}`);
    expect(answer.status, `${route}: ${await answer.text()}`).toBe(200);
  }
  await daemon.kill();

  where.release("mended");
  await json("approve", idOf("asking"));
  await json("retry", idOf("parked"), idOf("stopped"));
  await json("issue", "edit", idOf("broken"), "--body", "Now it has one.");
  await json("run");
  expect(Object.entries(await standings()).filter(([, kind]) => kind !== "complete")).toEqual([["skipped", "skipped"]]);
  expect(where.trace("shipped")).toBe("approved\nasking\n");
  expect(git("rev-list", "--count", "main")).toBe("1");

  await json("accept", idOf("complete"));
  expect(await where.status(idOf("complete"))).toMatchObject({ state: "Done", landing: { state: "merged" } });
  expect(readFileSync(join(where.dir, "complete.txt"), "utf8")).toBe("draft\npolish\n");
  for (const title of ["complete", "asking", "approved"]) expect(turns[title]).toEqual(paid[title]);
});

test("pull requests are kept, what the forge was owed is made up, and nothing on them starts a turn or a merge", {
  timeout: 360_000,
}, async () => {
  const gitea = await startGiteaTeam();
  onTestFinished(gitea.stop);
  const { cli, upgrade } = install();
  const settings = { landing: undefined, tracker: { transitions: { success: "needs review" } } };
  const it = await landingProject(gitea, settings, { cli });
  const { proxy, teammate, json } = it;
  for (const title of ["Not yet labelled", "Not yet proposed"]) await it.addIssue(title);
  const labels = async (number) => (await teammate.api("GET", `/issues/${number}`)).labels.map(({ name }) => name);
  const branches = async () => (await it.pulls()).map(({ head, state }) => `${head.label} ${state}`);

  await json("run", "GT-1");
  for (const [id, ending] of [
    ["GT-3", "/pulls"],
    ["GT-2", "/labels"],
  ]) {
    const batch = it.start("run", id);
    proxy.answer = ({ method, path }) => {
      if (method !== "POST" || !path.endsWith(ending)) return undefined;
      batch.child.kill("SIGKILL");
      return [503, "Down"];
    };
    expect((await batch.ended).code).toBe(null);
  }
  proxy.answer = () => undefined;
  expect([await labels(2), await branches()]).toEqual([["agent"], ["rostrum/GT-1 open", "rostrum/GT-2 open"]]);

  upgrade();
  await it.run();
  const open = ["rostrum/GT-1 open", "rostrum/GT-2 open", "rostrum/GT-3 open"];
  expect(await branches()).toEqual(open);
  for (const number of [1, 2, 3]) expect(await labels(number)).toEqual(["agent", "needs review"]);

  const [first, second, third] = await it.pulls();
  await teammate.status(first.head.sha, "ci", "failure");
  await teammate.requestChanges(first.number, "Rename it.", [{ path: "GT-1", line: 1, body: "Here." }]);
  for (const number of [1, first.number]) await teammate.comment(number, "Please go on.");
  await teammate.status(second.head.sha, "ci", "success");
  await teammate.approve(second.number);
  const base = await teammate.push("main", { "GT-3": "A conflict.\n" });
  await it.run();
  expect([it.turns(), await branches(), await it.tip("main")]).toEqual([3, open, base]);
  expect((await it.pulls()).map(({ head }) => head.sha)).toEqual([first, second, third].map(({ head }) => head.sha));

  await teammate.api("PATCH", "/issues/1", { body: "Twice, please." });
  await json("retry", "GT-1");
  await it.run();
  expect([await branches(), await it.fileOn("rostrum/GT-1", "GT-1")]).toEqual([open, "turn 1\nturn 4\n"]);
  await teammate.merge(first.number);
  await it.runUntilMerged("GT-1");

  await json("accept", "GT-2");
  await expect
    .poll(async () => {
      await teammate.status(await it.head("GT-2"), "ci", "success");
      return (await it.look("GT-2")).landing.state;
    })
    .toBe("merged");
  expect(it.turns()).toBe(4);
});
