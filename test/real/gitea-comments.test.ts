import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { startGiteaTeam } from "../support/gitea-team.ts";
import { connected } from "../trackers/connected.ts";

let gitea: Awaited<ReturnType<typeof startGiteaTeam>>;
beforeAll(async () => {
  gitea = await startGiteaTeam();
});
afterAll(() => gitea?.stop());

async function world(keys = {}) {
  const repository = await gitea.repository();
  await repository.owner.addIssue();
  const { tracker } = await connected(repository, keys);
  const issue = await tracker.find("GT-1");
  return { ...repository, tracker, issue, read: () => tracker.trustedComments(issue) };
}

test("the comments of those who may push are given, but not a reader's, Rostrum's own or a system note", async () => {
  const { owner, teammate, stranger, tracker, issue, read } = await world();
  await owner.api("PUT", "/collaborators/stranger", { permission: "read" });
  await tracker.comment(issue, "Which database?");
  await stranger.comment(1, "Mine");
  const first = await teammate.comment(1, "Use `SQLite` — ünïcode");
  await teammate.close(1);
  const second = await owner.comment(1, "Agreed");
  expect(await read()).toEqual([
    { id: String(first.id), author: "teammate", text: "Use `SQLite` — ünïcode" },
    { id: String(second.id), author: "owner", text: "Agreed" },
  ]);
});

test("with `allowed_authors`, exactly those are trusted, except for Rostrum", async () => {
  const { rostrum, teammate, stranger, read } = await world({ allowed_authors: ["Stranger", "rostrum"] });
  for (const account of [rostrum, teammate, stranger]) await account.comment(1, "Text");
  expect((await read()).map(({ author }) => author)).toEqual(["stranger"]);
});

test("more comments than Gitea's largest page come whole, the oldest first", async () => {
  const { teammate, read } = await world();
  const texts = Array.from({ length: 53 }, (_, n) => `Comment ${n}`);
  for (const text of texts) await teammate.comment(1, text);
  expect((await read()).map(({ text }) => text)).toEqual(texts);
});

test("a comment moves the issue's `updated_at`, which is in whole seconds", async () => {
  const { teammate, tracker, issue } = await world();
  await vi.waitUntil(() => Date.now() >= Date.parse(issue.updated_at) + 1000, { timeout: 5000 });
  await teammate.comment(1, "Text");
  const { updated_at } = await tracker.find("GT-1");
  expect(Date.parse(updated_at)).toBeGreaterThan(Date.parse(issue.updated_at));
  expect(Date.parse(updated_at) % 1000).toBe(0);
});
