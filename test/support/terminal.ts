import { spawn } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { onTestFinished } from "vitest";
import { CLI } from "./project.ts";

/** What a terminal answers when a program asks for the cursor's place, and for what it is. */
const ANSWERS = { "\x1b[6n": "\x1b[1;1R", "\x1b[c": "\x1b[?62c" };

/** Runs the built command in a project, in a real pseudo-terminal. */
export function inTerminal(where, ...args) {
  const command = `stty rows 50 cols 160; echo $$ > "$OUT/terminal-pid"; exec '${process.execPath}' '${CLI}' ${args.join(" ")}`;
  const env = { ...where.env, TERM: "xterm-256color", SHELL: "/bin/bash" };
  const child = spawn("script", ["-qefc", command, "/dev/null"], { cwd: where.dir, env });
  let output = "";
  child.stdin.on("error", () => {});
  child.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
    for (const [query, answer] of Object.entries(ANSWERS)) if (text.includes(query)) child.stdin.write(answer);
  });
  const ended = once(child, "close").then(([code]) => code);
  const close = () => {
    child.kill("SIGKILL");
    return ended;
  };
  onTestFinished(close);
  return {
    ended,
    /** As when its window is closed. */
    close,
    /** The command's own process. */
    pid: () => Number(where.trace("terminal-pid")),
    type: (text) => child.stdin.write(text),
    /** All that was shown, without white space, for which a full-screen program may move the cursor. */
    shown: () => stripVTControlCharacters(output).replace(/\s/g, ""),
  };
}
