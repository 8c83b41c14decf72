import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { loadWorkflowFile } from "../../src/workflow/load.ts";
import { scratch } from "../support/scratch.ts";

const tracker = { kind: "local" };
const github = { kind: "github", provider: { repo: "acme/widgets" } };
const steps = [{ draft: { prompt: "Draft" } }, { polish: { prompt: "Polish" } }, { test: { run: "true" } }];

function load(settings, files = { ".git/HEAD": "" }) {
  return loadWorkflowFile(join(scratch({ ...files, "WORKFLOW.yaml": stringify(settings) }), "WORKFLOW.yaml"));
}

function sound(settings) {
  const { workflow, problems } = load(settings);
  expect(problems).toEqual([]);
  return workflow;
}

test.each([true, {}])("`landing: %j` takes the defaults", (landing) => {
  expect(sound({ landing })).toMatchObject({
    landing: {
      reactTo: ["checks", "reviews", "conflicts"],
      merge: "manual",
      method: "squash",
      bots: [],
      maxRounds: 3,
      step: "execute",
    },
    tracker: { comments: false, transitions: { success: "Review", merged: "Done" } },
  });
});

test.each([{}, { landing: false }])("with %j nothing lands, and merged work is moved nowhere", (settings) => {
  expect(sound(settings)).toMatchObject({ landing: null, tracker: { transitions: { merged: null } } });
});

test("every key is read, in any spelling", () => {
  const landing = { "React-To": ["Reviews"], merge: "Approved", method: "rebase", bots: ["a[bot]"], "max-rounds": "5" };
  const settings = { tracker: { ...github, comments: true, transitions: { merged: "shipped" } }, pull_request: true };
  expect(sound({ ...settings, steps, landing: { ...landing, step: "draft" } })).toMatchObject({
    landing: {
      reactTo: ["reviews"],
      merge: "approved",
      method: "rebase",
      bots: ["a[bot]"],
      maxRounds: 5,
      step: "draft",
    },
    tracker: { comments: true, transitions: { merged: "shipped" } },
  });
});

test("a round starts at the last prompt step, if there is one", () => {
  expect(sound({ tracker, steps, landing: true }).landing.step).toBe("polish");
  expect(sound({ tracker, steps: steps.slice(2), landing: true }).landing.step).toBeNull();
});

test("landing makes a Symphony workflow use worktrees and run its steps once", () => {
  expect(sound({ tracker: github })).toMatchObject({ continuous: true, workspace: { mode: "directory" } });
  expect(sound({ tracker: github, landing: true })).toMatchObject({
    continuous: false,
    workspace: { mode: "worktree" },
  });
});

test.each([
  [{ landing: "yes" }, /must be true, false, or a map/],
  [{ landing: { merg: "green" } }, /unknown key `merg`; did you mean `merge`/],
  [{ landing: { merge: "aproved" } }, /did you mean `approved`/],
  [{ landing: { merge: null } }, /`merge` has no value/],
  [{ landing: { react_to: ["check"] } }, /`landing.react_to\[0\]` must be one of.*did you mean `checks`/],
  [{ landing: { max_rounds: 0 } }, /more than 0/],
  [{ tracker, steps, landing: { step: "polsh" } }, /unknown step `polsh`; did you mean `polish`/],
  [{ tracker, steps, landing: { step: "test" } }, /`test` is not one.*draft, polish/],
  [{ steps, landing: true }, /`landing` is for issues/],
  [{ landing: true, workspace: { mode: "directory" } }, /needs `workspace: { mode: worktree }`/],
  [{ landing: true, tracker: { transitions: { success: "done" } } }, /write `merged: done`/],
  [{ landing: true, tracker: { ...github, transitions: { success: "closed" } } }, /write `merged: closed`/],
  [{ landing: { merge: "green" } }, /add `verify`/],
  [{ landing: true, workspace: { base: "origin/main" } }, /local branch, and `origin\/main` is not one/],
  [{ landing: true, workspace: { base: "main~2" } }, /local branch/],
  [{ tracker: { ...github, transitions: { start: "x", merged: "x" } } }, /stop itself/],
  [{ hooks: { paused: "echo {{ issue.title }}" } }, /`paused` concerns the whole workflow, and has no issue/],
])("%j is an error", (settings, message) => {
  expect(load(settings).problems).toMatchObject([{ severity: "error", message: expect.stringMatching(message) }]);
});

test("outside a git repository, the error is at `landing`", () => {
  expect(load({ tracker, landing: true }, {}).problems).toMatchObject([{ code: "not_a_repository", line: 3 }]);
});

test.each([
  [{ landing: { merge: "approved" } }, /only `rostrum accept` merges/],
  [{ landing: { bots: ["bot"] } }, /`bots` is not used/],
  [{ landing: { react_to: ["reviews"] } }, /`reviews` never happens/],
  [{ server: { webhook_secret: "open sesame" } }, /written in the file/],
])("%j is a warning", (settings, message) => {
  expect(load(settings).problems).toMatchObject([{ severity: "warning", message: expect.stringMatching(message) }]);
});

test.each([
  { landing: { merge: "green" }, verify: "true", workspace: { base: "release/2" } },
  { landing: { merge: "green" }, tracker: github, pull_request: true, workspace: { base: "origin/main" } },
  { tracker: { transitions: { success: "Done" } } },
])("%j has no problem", (settings) => {
  expect(load(settings).problems).toEqual([]);
});
