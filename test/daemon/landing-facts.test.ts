import { join } from "node:path";
import { expect, test } from "vitest";
import { trustedAmong } from "../../src/daemon/landing-facts.ts";
import { loadWorkflowFile, requireWorkflow } from "../../src/workflow/load.ts";
import { markdown, project, script } from "../support/project.ts";

const ACCOUNTS = {
  self: async () => "rostrum",
  mayPush: async (name) => ["rostrum", "teammate", "deploy[bot]"].includes(name),
};
/** `lint` is a person who has taken the name of the app `lint[bot]`. */
const REMARKS = ["rostrum", "teammate", "stranger", "lint", "lint[bot]", "deploy[bot]"].map((author) => ({
  author,
  byBot: author.endsWith("[bot]"),
  text: "Change it.",
}));
const REVIEWS = REMARKS.map((remark) => ({
  ...remark,
  id: remark.author,
  decision: "commented",
  commit: null,
  comments: [{ path: "a.ts", line: 1, text: "Here.", thread: REMARKS }],
}));

test.each([
  { bots: [], trusted: ["teammate"] },
  { bots: ["lint"], trusted: ["teammate", "lint[bot]"] },
  { bots: ["rostrum"], trusted: ["teammate"] },
  { bots: ["lint"], allowed_authors: ["stranger", "rostrum", "deploy[bot]"], trusted: ["stranger", "lint[bot]"] },
])("reviews and their threads keep only trusted words: %j", async ({ bots, allowed_authors, trusted }) => {
  const text = markdown({
    tracker: { kind: "github", provider: { repo: "acme/widgets", token: "unused" }, allowed_authors },
    pull_request: true,
    landing: { bots },
    agents: { worker: script("true") },
  });
  const workflow = requireWorkflow(loadWorkflowFile(join(project({ "WORKFLOW.md": text }).dir, "WORKFLOW.md")));
  const kept = await trustedAmong(REVIEWS, ACCOUNTS, workflow);
  expect(kept.map(({ author }) => author)).toEqual(trusted);
  expect(kept[0].comments[0].thread.map(({ author }) => author)).toEqual(trusted);
});
