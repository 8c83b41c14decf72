import { chmodSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parsePatch } from "../../web/parse-diff.ts";
import { waitFor } from "../support/project.ts";
import { writeFiles } from "../support/scratch.ts";
import { served, worked } from "./daemon.ts";

const ISSUE = "/api/v1/R-1";

/** Each file's hunks, by its path. */
async function patches(api, since = "base") {
  const { files } = await api.get(`${ISSUE}/changes?since=${since}`);
  const read = async ({ id, path }) => [path, (await api.get(`${ISSUE}/changes/${id}`)).patch];
  return Object.fromEntries(await Promise.all(files.map(read)));
}

test("each file has its own name and lines, whatever it is called and however the user's git is set", async () => {
  const before = {
    "a b/é.sql": "keep\n\n-- a note\nend\n",
    "old.txt": "same\n",
    "run.sh": "true\n",
    d: "x\n",
    l: "y\n",
  };
  const repo = worked(`touch "$OUT/began"; ${waitFor("go")}`, {}, before);
  const settings = ["noprefix", "mnemonicPrefix", "suppressBlankEmpty", "relative"].map((name) => `diff.${name}`);
  for (const name of [...settings, "core.quotePath"]) repo.git("config", name, "true");
  repo.git("config", "color.ui", "always");
  repo.git("config", "diff.external", "false");
  const api = await served(repo);
  await api.create("Edit");
  await api.reaches("R-1", { running: { turn_count: 1 } });
  const { workspace, version } = await api.get(ISSUE);
  const at = (name) => join(workspace.path, name);
  const odd = ['say "hi".txt', "two\nlines", "tab\t", ":(glob)*", "--output=x", "*"];
  for (const name of ["d", "l"]) rmSync(at(name));
  writeFiles(workspace.path, {
    ...Object.fromEntries(odd.map((name, index) => [name, `odd ${index}\n`])),
    "a b/é.sql": "keep\n\n++ b/other\ndiff --git a/x b/x\nend",
    "d/inner": "in\n",
    "logo.png": "\0\0",
    "a.lock": "a line of a lock file\n".repeat(120_000),
  });
  writeFileSync(Buffer.concat([Buffer.from(at("latin")), Buffer.of(0xe9)]), "not UTF-8\n");
  renameSync(at("old.txt"), at("né w.txt"));
  chmodSync(at("run.sh"), 0o755);
  symlinkSync("run.sh", at("l"));

  const { files, head, totals } = await api.get(`${ISSUE}/changes`);
  const byPath = Object.fromEntries(files.map((file) => [file.path, file]));
  expect(byPath).toMatchObject({
    "né w.txt": { status: "renamed", old_path: "old.txt", added: 0 },
    "run.sh": { status: "modified", old_mode: "100644", mode: "100755" },
    "logo.png": { status: "added", binary: true },
    "a b/é.sql": { added: 3, removed: 2 },
    d: { status: "deleted", removed: 1 },
  });
  expect(files.at(-1)).toMatchObject({ path: "a.lock", generated: true, added: 120_000 });
  expect(totals).toEqual({ files: 15, added: 120_012, removed: 4 });
  const found = await patches(api);
  for (const [index, name] of odd.entries()) expect(found[name]).toBe(`@@ -0,0 +1 @@\n+odd ${index}\n`);
  expect(found["latin\ufffd"]).toContain("+not UTF-8");
  expect(found.d).toBe("@@ -1 +0,0 @@\n-x\n");
  expect(found.l).toBe("@@ -1 +0,0 @@\n-y\n@@ -0,0 +1 @@\n+run.sh\n\\ No newline at end of file\n");
  const lines = parsePatch(found["a b/é.sql"]).flat();
  expect(lines.filter(({ kind }) => kind !== "hunk").map(Object.values)).toEqual([
    ["context", 1, 1, "keep"],
    ["context", 2, 2, ""],
    ["removed", 3, null, "-- a note"],
    ["removed", 4, null, "end"],
    ["added", null, 3, "++ b/other"],
    ["added", null, 4, "diff --git a/x b/x"],
    ["added", null, 5, "end"],
  ]);
  expect(found["a.lock"].length).toBeLessThan(600_000);
  expect((await api.get(`${ISSUE}/changes/${byPath["a.lock"].id}`)).truncated).toBe(true);
  expect((await api.get(`${ISSUE}/diff`)).diff).toMatch(/\+\+\+ b\/a\.lock\n\[Left out.*\ndiff --git /);
  for (const name of ["WORKFLOW.md", "run.sh", "..%2F..%2Fx", head]) {
    expect((await api.get(`${ISSUE}/changes/${name}`)).error.code).toBe("not_found");
  }

  // The agent edits on while the person writes.
  writeFiles(workspace.path, { "d/inner": "first\nin\n" });
  const comment = (path, quote) => ({ path, line: 1, quote, text: "Why?", object: byPath[path].object });
  const comments = [comment("two\nlines", "odd 1"), comment("d/inner", "in"), { ...comment("d", "x"), side: "old" }];
  expect((await api.post(`${ISSUE}/review`, { head: "HEAD", comments })).status).toBe(409);
  expect((await api.post(`${ISSUE}/review`, { head })).status).toBe(400);
  expect((await api.post(`${ISSUE}/review`, { head, version, note: "Close", comments })).body.action).toBe("say");
  expect((await api.get(ISSUE)).queued_messages).toEqual([
    [
      "Close",
      "On d, removed line 1:\n> x\nWhy?",
      "On d/inner, line 1 (the file has changed since):\n> in\nWhy?",
      'On "two\\nlines", line 1:\n> odd 1\nWhy?',
    ].join("\n\n"),
  ]);
  expect(await patches(api, "review")).toEqual({ "d/inner": "@@ -1 +1,2 @@\n+first\n in\n" });
});

test.each([
  ["complete", []],
  ["awaiting_approval", [{ ship: { run: "true", approve: true } }]],
])("a review of work that is %s applies only to what was seen, and a plain reject is one too", async (status, more) => {
  const steps = [{ work: { prompt: "Work" } }, ...more];
  const repo = worked('cat > "$OUT/prompt"; echo more >> work.txt', { steps }, {}, "");
  const api = await served(repo);
  await api.create("Edit");
  const finished = async (lines) => {
    await expect.poll(async () => (await api.get(`${ISSUE}/changes`)).totals.added).toBe(lines);
    await api.reaches("R-1", { status });
    return { version: (await api.get(ISSUE)).version, head: (await api.get(`${ISSUE}/changes`)).head };
  };
  const first = await finished(1);
  expect((await api.get(`${ISSUE}/changes`)).reviewed).toBe(false);
  expect((await repo.rostrum("reject", "R-1", "--notes", "Again")).code).toBe(0);
  const second = await finished(2);
  expect(await patches(api, "review")).toEqual({ "work.txt": "@@ -1 +1,2 @@\n more\n+more\n" });

  const comments = [{ path: "work.txt", line: 2, quote: "more", text: "Not {{ twice }}" }];
  for (const stale of [{ head: first.head }, { version: first.version }]) {
    const refusal = await api.post(`${ISSUE}/review`, { ...second, ...stale, comments });
    expect([refusal.status, refusal.body.error.code]).toEqual([409, "stale"]);
  }
  expect((await api.post(`${ISSUE}/review`, { ...second, comments })).body.action).toBe("reject");
  await finished(3);
  expect(repo.trace("prompt")).toContain("On work.txt, line 2:\n> more\nNot {{ twice }}");
});
