import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { scratch, writeFiles } from "./scratch.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "dist", "cli.js");

/** A Markdown workflow with these settings. */
export function markdown(settings, prompt = "Work on {{ issue.identifier }}: {{ issue.title }}") {
  return `---\n${stringify(settings)}---\n${prompt}\n`;
}

/** An agent of kind `command`. */
export function script(command, more = {}) {
  return { kind: "command", command, ...more };
}

/** A shell command that prints a verdict. */
export function verdict(decision, notes = "") {
  return `echo '${JSON.stringify({ decision, notes })}'`;
}

/**
 * A user's folder, by default a git repository with these files committed, and the built command to run in it with a
 * clean environment. Scripts can leave traces in `$OUT`, a folder outside it.
 */
export function project(files, { git: inGit = true, env: extra = {}, cli = [process.execPath, CLI] } = {}) {
  const base = scratch();
  const [dir, home, out] = ["my repo", "home", "out"].map((name) => join(base, name));
  for (const folder of [dir, home, out]) mkdirSync(folder);
  const PATH = `${dirname(process.execPath)}:${process.env.PATH}`;
  const env = { PATH, HOME: home, OUT: out, GIT_CONFIG_NOSYSTEM: "1", ...extra };
  const git = (...args) => execFileSync("git", args, { cwd: dir, env, encoding: "utf8", stdio: "pipe" }).trim();
  const commit = () => {
    git("add", "--all");
    git("-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "-q", "--allow-empty", "-m", "Files");
  };
  writeFiles(dir, files);
  if (inGit) {
    git("init", "-q", "-b", "main");
    commit();
  }

  /** Starts the command. It is ended with the test, if it is still running. */
  function start(...args) {
    const child = spawn(cli[0], [...cli.slice(1), ...args], { cwd: dir, env });
    const running = { child, stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        running[name] += text;
      });
    }
    const ended = new Promise((resolve) => {
      child.on("close", (code) => resolve({ code, stdout: running.stdout, stderr: running.stderr }));
    });
    const kill = (signal = "SIGTERM") => {
      child.kill(signal);
      return ended;
    };
    onTestFinished(() => kill());
    return Object.assign(running, { ended, kill });
  }

  const rostrum = (...args) => start(...args).ended;

  async function json(...args) {
    const { stdout, stderr } = await rostrum(...args, "--json");
    expect(stdout, stderr).not.toBe("");
    return JSON.parse(stdout);
  }

  return {
    base,
    dir,
    home,
    out,
    env,
    git,
    commit,
    start,
    rostrum,
    json,
    write: (more) => writeFiles(dir, more),
    /** What scripts have written to a file in `$OUT`; empty if nothing. */
    trace: (name) => (existsSync(join(out, name)) ? readFileSync(join(out, name), "utf8") : ""),
    /** Lets a script that waits with `waitFor(name)` go on. */
    release: (name) => writeFiles(out, { [name]: "" }),
    issue: (title, ...more) => json("issue", "create", "--title", title, ...more),
    /** The issue's row of `rostrum status`. */
    status: async (id) => (await json("status")).issues.find((row) => row.issue === id),
    async events(...id) {
      const { stdout } = await rostrum("logs", ...id, "--json", "-n", "100000");
      return stdout.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
    },
    /** Starts the daemon, and waits until it holds the lock. */
    async serve(...args) {
      const daemon = start("serve", ...args);
      await expect.poll(() => daemon.stderr + daemon.stdout).toContain("workflow_loaded");
      return daemon;
    },
  };
}

/** A shell command that waits until the test calls `release(name)`. */
export function waitFor(name) {
  return `until [ -e "$OUT/${name}" ]; do sleep 0.05; done`;
}

/** A project on the local tracker whose worker is this shell command, with one issue, R-1, ready. */
export async function oneIssue(command, settings = {}, { prompt, files, title = "Fix it", ...options } = {}) {
  const agents = { worker: script(command), ...settings.agents };
  const body = prompt ?? (settings.steps ? "" : undefined);
  const workflow = markdown({ tracker: { kind: "local" }, ...settings, agents }, body);
  const made = project({ "WORKFLOW.md": workflow, ...files }, options);
  expect(await made.issue(title)).toMatchObject({ identifier: "R-1" });
  return made;
}

/** Runs a batch, and gives the exit code with the first issue's report. `steps` are given as `name status`. */
export async function runFirst(where, ...args) {
  const { code, stdout, stderr } = await where.rostrum("run", ...args, "--json");
  const [run] = JSON.parse(stdout || "{}").runs ?? [];
  expect(run, stdout + stderr).toBeDefined();
  return { code, stderr, ...run, steps: run.steps.map(({ name, status }) => `${name} ${status}`) };
}

/** Starts a batch, and waits until a script has counted itself under `name`. */
export async function runUntil(where, name, ...args) {
  const before = where.trace(name);
  const batch = where.start("run", ...args);
  await expect.poll(() => where.trace(name)).not.toBe(before);
  return batch;
}

/** A shell command that counts its own runs, and leaves the count in `$n`. */
export function counted(name) {
  return `echo >> "$OUT/${name}"; n=$(wc -l < "$OUT/${name}")`;
}

/** A shell command that keeps each prompt, as `$OUT/<name>.1`, `.2` and so on. */
export function keepPrompt(name = "prompt") {
  return `${counted(name)}; cat > "$OUT/${name}.$((n))"`;
}
