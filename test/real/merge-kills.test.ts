import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "rolldown";
import { afterAll, beforeAll, expect, test } from "vitest";
import { mergeIntoLocalBase } from "../../src/workspace/local-merge.ts";
import { BRANCH, diverged } from "../support/merging.ts";
import { ROOT } from "../support/project.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

const GIT = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
const WRITES = "update-index read-tree update-ref commit-tree merge add reset checkout-index";

/** The source, as Node.js can run it in a process of its own. */
const BUILT = mkdtempSync(join(tmpdir(), "rostrum-test-"));

beforeAll(async () => {
  const input = { ports: join(ROOT, "src/machine/ports.ts"), merge: join(ROOT, "src/workspace/local-merge.ts") };
  const external = (id, _importer, resolved) => !resolved && /^[@a-z]/.test(id);
  await build({ input, external, platform: "node", output: { dir: BUILT } });
  writeFiles(BUILT, { "package.json": '{"type":"module"}' });
  symlinkSync(join(ROOT, "node_modules"), join(BUILT, "node_modules"));
});
afterAll(() => rmSync(BUILT, { recursive: true }));

/** Runs `code` in a process that is killed after its `call`th git command that writes. False if it ended first. */
function killedAfter(call, { config, ref }, code) {
  const bin = scratch();
  writeFiles(bin, {
    calls: "",
    git: `#!/bin/sh
"${GIT}" "$@"; status=$?
for word in "$@"; do case " ${WRITES} " in *" $word "*)
  echo >> "${bin}/calls"; [ "$(wc -l < "${bin}/calls")" -eq ${call} ] && kill -9 "$VICTIM"; break
esac; done
exit $status`,
  });
  chmodSync(join(bin, "git"), 0o755);
  const program = `
    import { workspaceAt } from ${JSON.stringify(join(BUILT, "ports.js"))};
    import { mergeIntoLocalBase } from ${JSON.stringify(join(BUILT, "merge.js"))};
    const { config, ref } = ${JSON.stringify({ config, ref })};
    Object.assign(config.env, { PATH: ${JSON.stringify(`${bin}:${config.env.PATH}`)}, VICTIM: String(process.pid) });
    ${code}`;
  const { signal, status, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", program]);
  if (signal === null) expect(status, String(stderr)).toBe(0);
  return signal === "SIGKILL";
}

async function finishedWork() {
  const it = await diverged({
    start: "echo 'm.txt filter=last' > .gitattributes; echo z > z.txt; echo gone > gone.txt",
    work: "echo ours | tee a.txt m.txt z.txt; rm gone.txt; save dir/new new; all",
    base: "echo mine > b.txt",
  });
  const merge = { head: it.tip(), base: it.base(), method: "squash", message: "The work\n" };
  const code = `await mergeIntoLocalBase(config, ${JSON.stringify(merge)})`;
  async function expectFinished() {
    expect(await mergeIntoLocalBase(it.config, merge)).toEqual({ kind: "merged", commit: it.tip("main") });
    expect(it.sh("git log --format=%s; git status --porcelain")).toBe("The work\nstart\n M b.txt");
    expect(it.sh(`git diff main ${BRANCH}`)).toBe("");
  }
  return { ...it, merge, code, expectFinished };
}

test("a local merge that is killed after any git command is finished by the next call", async () => {
  let call = 0;
  for (let killed = true; killed; ) {
    const it = await finishedWork();
    killed = killedAfter(++call, it, it.code);
    if (it.tip("main") !== it.merge.base.commit) expect(it.sh("git status --porcelain")).toBe(" M b.txt");
    await it.expectFinished();
  }
  expect(call).toBeGreaterThan(5);
});

test("so is one that is killed with half its files written, and an edit made since then is kept", async () => {
  const it = await finishedWork();
  it.sh(`git config filter.last.smudge 'kill -9 $VICTIM $PPID'`);
  expect(killedAfter(0, it, it.code)).toBe(true);
  it.sh("git config --unset filter.last.smudge; test -e .git/index.lock; : > m.txt");
  expect(it.sh("cat a.txt z.txt; echo edited >> a.txt")).toBe("ours\nz");
  expect(await mergeIntoLocalBase(it.config, it.merge)).toMatchObject({ why: expect.stringContaining("a.txt") });
  expect(it.sh("cat a.txt; git status --porcelain")).toBe("ours\nedited\n M a.txt\n M b.txt");
  it.sh("git checkout a.txt");
  await it.expectFinished();
});

test("a conflict round that is killed after any git command ends in one merge with both sides' work", async () => {
  let call = 0;
  for (let killed = true; killed; ) {
    const it = await diverged({
      work: "save a.txt ours",
      base: "save a.txt theirs; save b.txt theirs; save c.txt new",
    });
    const [work, base] = [it.tip(), it.tip("main")];
    await it.workspace.prepare();
    const round = `const workspace = await workspaceAt(config, ref, () => {});
      await workspace.beginStep();
      await workspace.startMerge("${base}");
      (await import("node:fs")).writeFileSync(ref.path + "/a.txt", "both\\n");
      await workspace.commit("Resolve");`;
    killed = killedAfter(++call, it, round);
    await it.workspace.prepare();
    await it.workspace.beginStep();
    if ((await it.workspace.startMerge(base)).length > 0) it.agent("echo both > a.txt");
    expect(await it.workspace.commit("Resolve\n"), `call ${call}`).toHaveProperty("commit");
    expect(it.agent("git log -1 --format=%P; cat a.txt b.txt c.txt; git status --porcelain"), `call ${call}`).toBe(
      `${work} ${base}\nboth\ntheirs\nnew`,
    );
    expect(await it.workspace.checkFinished()).toEqual({ commit: null });
  }
  expect(call).toBeGreaterThan(8);
});
