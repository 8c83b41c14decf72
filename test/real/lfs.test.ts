import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, relative } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { gitRemote } from "../../src/forges/remote.ts";
import { fetchLfs, hasLfs, pushLfs, usesLfs } from "../../src/workspace/lfs.ts";
import { barePath } from "../support/bare-path.ts";
import { startGitea } from "../support/gitea.ts";
import { LFS_ATTRIBUTES, oidOf, person, pointerTo, signedIn } from "../support/lfs.ts";

let gitea: Awaited<ReturnType<typeof startGitea>>;
beforeAll(async () => {
  gitea = await startGitea();
});
afterAll(() => gitea?.stop());

/** A clone that holds no credential, and the places from which Rostrum reaches its private remote. */
async function setUp() {
  const remote = await gitea.repository();
  const url = `${gitea.url}/${remote.repo}.git`;
  const mine = person();
  await remote.clone(mine.cwd);
  const known = mine.commit({ ...LFS_ATTRIBUTES, "app/readme": "" });
  async function placeWith(password) {
    const { env } = gitRemote(url, { user: gitea.user, password }, {});
    return { cwd: join(mine.cwd, "app"), env: { ...mine.env, ...env } };
  }
  const onServer = async (content) => {
    const headers = { authorization: `Basic ${btoa(`${gitea.user}:${gitea.token}`)}` };
    return (await fetch(`${url}/info/lfs/objects/${oidOf(content)}`, { headers })).text();
  };
  const config = () => readFileSync(join(mine.cwd, ".git/config"), "utf8");
  return { ...mine, url, known, placeWith, place: await placeWith(gitea.token), onServer, config };
}

/** Somebody else pushes these files to main, and the clone fetches the commit but not its objects. */
function pushedByOther({ url, git }, files) {
  const other = person(signedIn(gitea));
  other.git("clone", "-q", url, ".");
  const commit = other.commit({ ...LFS_ATTRIBUTES, ...files });
  other.git("-c", "lfs.allowincompletepush=true", "push", "-q", "origin", "main");
  git("fetch", "-q", other.cwd, "main");
  return commit;
}

test("LFS is noticed in any folder's attributes, from any folder, and not in a comment", async () => {
  const { git, commit, cwd, env } = person();
  git("init", "-q");
  const place = { cwd: join(cwd, "app"), env };
  expect(await usesLfs(place, commit({ "app/readme": "", ".gitattributes": "# *.bin filter=lfs\n" }))).toBe(false);
  expect(await usesLfs(place, commit({ "art/deep/.gitattributes": "*.psd filter=lfs\r\n" }))).toBe(true);
});

test("the objects of every new commit are uploaded, those of a merge too, and no others", async () => {
  const { place, url, git, commit, onServer, config } = await setUp();
  const known = commit({ "old.bin": "known" });
  const side = commit({ "a.bin": "first" });
  git("checkout", "-q", "--detach", known);
  commit({ "b.bin": "second", "notes.md": `A pointer:\n${pointerTo("an example")}` });
  git("merge", "-q", "--no-commit", side);
  const tip = commit({ "a.bin": "in the merge" });
  const before = config();
  await pushLfs(place, url, "rostrum/A-1", tip, known);
  for (const content of ["first", "second", "in the merge"]) expect(await onServer(content)).toBe(content);
  expect(await onServer("known")).not.toBe("known");
  expect(config()).toBe(before);
});

test("an object that only the server has is no obstacle to a push, and one that nobody has is", async () => {
  const it = await setUp();
  await pushLfs(it.place, it.url, "topic", pushedByOther(it, { "theirs.bin": "theirs" }), it.known);
  const lost = pushLfs(it.place, it.url, "topic", it.commit({ "lost.bin": pointerTo("lost") }), it.known);
  await expect(lost).rejects.toThrow(new RegExp(`LFS.*${oidOf("lost")}`, "s"));
});

test("after a fetch a checkout needs no credential, even if the server lacks another object", async () => {
  const it = await setUp();
  const commit = pushedByOther(it, { "lost.bin": pointerTo("lost"), "theirs.bin": "theirs" });
  const before = it.config();
  await fetchLfs(it.place, it.url, commit);
  expect(it.config()).toBe(before);
  it.git("checkout", commit, "--", "theirs.bin");
  expect(readFileSync(join(it.cwd, "theirs.bin"), "utf8")).toBe("theirs");
});

test("a refused token fails both ways, and leaves the configuration alone", async () => {
  const it = await setUp();
  const [theirs, mine] = [pushedByOther(it, { "theirs.bin": "theirs" }), it.commit({ "a.bin": "mine" })];
  const [place, before] = [await it.placeWith("wrong"), it.config()];
  await expect(fetchLfs(place, it.url, theirs)).rejects.toThrow(/LFS objects could not be downloaded/);
  await expect(pushLfs(place, it.url, "topic", mine, it.known)).rejects.toThrow(/LFS objects could not be uploaded/);
  expect(it.config()).toBe(before);
});

test("an agent's .lfsconfig is ignored, and the server in the user's own gets their login, never the token", async () => {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers.authorization);
    response.writeHead(request.headers.authorization ? 403 : 401).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const { place, url, known, git, cwd, commit, onServer } = await setUp();
  git("config", "credential.helper", "!echo username=own; echo password=login; :");
  const tip = commit({ "a.bin": "mine", ".lfsconfig": `[lfs]\nurl = http://127.0.0.1:${server.address().port}/\n` });
  await expect(pushLfs(place, url, "topic", tip, known)).rejects.toThrow(/LFS/);
  expect(new Set(seen.splice(0))).toEqual(new Set([undefined, `Basic ${btoa("own:login")}`]));

  git("reset", "-q", "--hard", known);
  git("worktree", "add", "-q", "../workspace", tip);
  await pushLfs({ ...place, cwd: join(cwd, "../workspace") }, url, "topic", tip, known);
  expect(seen).toEqual([]);
  expect(await onServer("mine")).toBe("mine");
});

test("without git-lfs, only a push that adds a pointer fails", async () => {
  const { place, url, known, commit } = await setUp();
  const bare = { ...place, env: { ...place.env, PATH: barePath() } };
  expect(await hasLfs(bare)).toBe(false);
  await fetchLfs(bare, url, known);
  await pushLfs(bare, url, "topic", commit({ "a.txt": "text" }), known);
  await expect(pushLfs(bare, url, "topic", commit({ "a.bin": "mine" }), known)).rejects.toThrow(/LFS.*install/);
});

test.each(["name", "path"])("a remote that is a folder serves objects by its %s", async (by) => {
  const [origin, mine] = [person(), person()];
  origin.git("init", "-q", "-b", "main");
  origin.commit(LFS_ATTRIBUTES);
  mine.git("clone", "-q", origin.cwd, ".");
  origin.commit({ "lost.bin": pointerTo("lost"), "theirs.bin": "theirs" });
  mine.git("fetch", "-q");
  mine.git("remote", "set-url", "origin", relative(mine.cwd, origin.cwd));
  await fetchLfs(mine, by === "name" ? "origin" : origin.cwd, "origin/main");
  mine.git("remote", "set-url", "origin", join(mine.cwd, "nowhere"));
  mine.git("checkout", "origin/main", "--", "theirs.bin");
  expect(readFileSync(join(mine.cwd, "theirs.bin"), "utf8")).toBe("theirs");
});
