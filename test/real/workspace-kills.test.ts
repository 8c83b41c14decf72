import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, watch } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runUntil, waitFor } from "../support/project.ts";
import { repository } from "../support/repository.ts";
import { isAlive } from "../support/scratch.ts";

/** Kills a batch and its git, as a power cut would, while git passes `slow.txt` through this side of a filter. */
async function killInFilter(where, side) {
  const filter = `[ -e "$OUT/go" ] || { echo $PPID > "$OUT/git"; ${waitFor("go")}; }; cat`;
  where.git("config", `filter.slow.${side}`, filter);
  const batch = await runUntil(where, "git");
  const git = Number(where.trace("git"));
  const ended = batch.kill("SIGKILL");
  if (isAlive(git)) process.kill(git, "SIGKILL");
  where.release("go");
  await ended;
}

const SLOW = { ".gitattributes": "slow.txt filter=slow\n" };

test("a kill while the work is staged costs no more than that step", async () => {
  const where = await repository({}, SLOW);
  const issue = where.add("echo work > slow.txt");
  await killInFilter(where, "clean");
  await where.runTo("succeeded");
  expect(issue.work()).toEqual(["slow.txt"]);
  expect(issue.turns()).toBeLessThanOrEqual(2);
});

test("a workspace that was half checked out is made anew, and its missing files are not taken for deleted", async () => {
  const where = await repository({}, { ...SLOW, "slow.txt": "slow\n", "z.txt": "z\n" });
  const issue = where.add("cp z.txt c.txt");
  await killInFilter(where, "smudge");
  await where.runTo("succeeded");
  expect(issue.touched()).toEqual(["c.txt"]);
});

test("nothing is committed from a workspace whose after_create was cut off", async () => {
  const hook = `[ -e "$OUT/go" ] || { touch half; rm b.txt; echo >> "$OUT/hook"; ${waitFor("go")}; }`;
  const where = await repository({ hooks: { after_create: hook } });
  const issue = where.add("cp b.txt c.txt");
  await (await runUntil(where, "hook")).kill("SIGKILL");
  where.release("go");
  await where.runTo("succeeded");
  expect(issue.touched()).toEqual(["c.txt"]);
  expect(existsSync(join(issue.path, "half"))).toBe(false);
});

test("a removal that was cut off is finished, and commits no deletion", async () => {
  const files = Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`src/${n}/file`, ""]));
  const where = await repository({}, files);
  const issue = where.add("echo c > c.txt");
  await where.runTo("succeeded");
  const tip = issue.tip();
  issue.close();
  const watcher = watch(join(issue.path, "src"));
  onTestFinished(() => watcher.close());
  const batch = where.start("run");
  await once(watcher, "change");
  await batch.kill("SIGKILL");
  await where.run();
  expect(issue.tip()).toBe(tip);
  expect(readdirSync(where.root, { recursive: true }).filter((name) => name.includes("src"))).toEqual([]);
  expect(where.git("worktree", "list")).not.toContain(issue.id);
});

test("locks that no live git holds are removed, before the agent and after it", async () => {
  const where = await repository();
  const lock =
    'for name in index HEAD "$(git symbolic-ref HEAD)"; do touch "$(git rev-parse --git-path "$name.lock")"; done';
  const issue = where.add(`echo c > c.txt; ${lock}`);
  await where.runTo("succeeded");
  issue.sh(lock);
  issue.rework("save d.txt mine");
  await where.runTo("succeeded");
  expect(issue.work()).toEqual(["c.txt", "d.txt"]);
  expect(issue.subjects()).toContain("mine");
  expect(issue.turns()).toBe(2);
});

test("a lock that a live git holds is left to it, and parks the issue before any agent", async () => {
  const where = await repository();
  const issue = where.add("echo c > c.txt");
  await where.runTo("succeeded");
  issue.sh("echo theirs > a.txt");
  const env = {
    ...where.env,
    GIT_EDITOR: `echo >> "$OUT/editing"; while [ -d "$OUT" -a ! -e "$OUT/go" ]; do sleep 0.2; done; echo theirs >`,
  };
  const committed = once(spawn("git", ["commit", "-a"], { cwd: issue.path, env, stdio: "ignore" }), "exit");
  await expect.poll(() => where.trace("editing")).not.toBe("");
  issue.rework();
  expect((await where.runTo("parked")).why).toContain("index.lock");
  expect(issue.turns()).toBe(1);
  where.release("go");
  expect((await committed)[0]).toBe(0);
  expect(issue.show("a.txt")).toBe("theirs");
});

test("work that cannot be signed parks the issue, and is committed once it can be", async () => {
  const where = await repository();
  where.sh("git config commit.gpgSign true; git config gpg.program false");
  const issue = where.add("echo c > c.txt");
  expect((await where.runTo("parked")).why).toContain("sign");
  expect(issue.sh("cat c.txt")).toBe("c");
  expect(issue.work()).toEqual([]);

  where.git("config", "commit.gpgSign", "false");
  issue.rework();
  await where.runTo("succeeded");
  expect(issue.work()).toEqual(["c.txt"]);
});
