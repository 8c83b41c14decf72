import { expect, test } from "vitest";
import { markdown, project, script, verdict } from "../support/project.ts";
import { failsOnce, replayed } from "../support/replay.ts";

test("an edit shows in exactly the issues that it touches", async () => {
  const steps = {
    fix: {
      prompt: "Fix {{ issue.title }}",
      agent: [{ when: "'hard' in issue.labels", use: "strong" }, { use: "worker" }],
    },
    check: { run: `[ {{ task_id }} != R-3 ] || { ${failsOnce("check")}; }`, on_reject: "fix" },
    docs: { prompt: "Describe it", when: "'docs' in issue.labels" },
    review: { skill: "look", when: "'hard' in issue.labels" },
  };
  const agents = { worker: script("echo Done."), strong: script("echo Done."), reviewer: script(verdict("accept")) };
  const filesWith = (edits = {}, skill = "Look.", folder = "") => {
    const edited = Object.entries({ ...steps, ...edits }).flatMap(([name, step]) =>
      step ? { [name]: { ...steps[name], ...step } } : [],
    );
    return {
      [`${folder}WORKFLOW.md`]: markdown({ tracker: { kind: "local" }, agents, steps: edited }, ""),
      [`${folder}skills/look.md`]: `${skill} The rules are in {{ workflow_dir }}.`,
    };
  };
  const where = project(filesWith());
  await where.issue("Hard", "--label", "hard");
  await where.issue("Docs", "--label", "docs");
  await where.issue("Fails once");
  await where.json("run");
  async function after(files, ...args) {
    where.write(files);
    const { issues } = await where.json("replay", ...args);
    const described = ({ issue, differences }) =>
      differences.map(({ kind, step }) => `${issue} ${kind} ${step ?? ""}`.trim());
    return issues.flatMap(described);
  }

  expect(await after(filesWith())).toEqual([]);
  expect(await after(filesWith({ docs: { prompt: "Explain it" } }))).toEqual(["R-2 prompt docs"]);
  expect(await after(filesWith({}, "Look twice."))).toEqual(["R-1 prompt review"]);
  expect(await after(filesWith({ docs: { when: "'hard' not in issue.labels" } }))).toEqual(["R-3 path"]);
  expect((await replayed(where, "R-3")).missing).toEqual([expect.stringContaining("the outcome of docs is missing")]);
  expect(await after(filesWith({ fix: { agent: "worker" } }))).toEqual(["R-1 agent fix"]);
  expect(await after(filesWith({ publish: { run: "true", when: "'docs' in issue.labels" } }))).toEqual(["R-2 path"]);
  expect(await after(filesWith({ review: null }))).toEqual(["R-1 path"]);
  expect(await after(filesWith({ check: { max_rounds: 1 } }))).toEqual(["R-3 path", "R-3 status"]);
  expect(await after(filesWith({ docs: { approve: true } }))).toEqual(["R-2 path", "R-2 status"]);
  expect(await after(filesWith({ docs: { "skip-if": { "file-exists": "flag" } } }))).toEqual([]);
  expect((await replayed(where, "R-2")).missing).toEqual([expect.stringContaining("`skip-if` finds in flag")]);

  const other = ["--with", "drafts/WORKFLOW.md"];
  expect(await after({ ...filesWith(), ...filesWith({}, "Look.", "drafts/") }, ...other)).toEqual([]);
  expect(await after(filesWith({}, "Look twice.", "drafts/"), ...other)).toEqual(["R-1 prompt review"]);
});
