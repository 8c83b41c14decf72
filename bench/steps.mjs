// What a step costs in a long workflow, and what one very long turn costs the store.
import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { CLI, inTempFolder, median } from "./support/measure.mjs";

const MB = 2 ** 20;
const STREAMED_MB = 100;
const support = (name) => fileURLToPath(new URL(`support/${name}`, import.meta.url));

/** Runs one issue. Gives the CPU time and peak memory of `rostrum run` without its children, and the store's size. */
function runIssue(settings) {
  return inTempFolder((cwd, env) => {
    const workflow = { tracker: { kind: "local" }, workspace: { mode: "directory" }, ...settings };
    writeFileSync(join(cwd, "WORKFLOW.yaml"), JSON.stringify(workflow));
    const node = (...args) => execFileSync(process.execPath, args, { cwd, env, maxBuffer: 2 ** 28, stdio: "pipe" });
    node(CLI, "issue", "create", "--title", "It");
    const [run] = JSON.parse(node("--require", support("own-usage.cjs"), CLI, "run", "--json")).runs;
    if (run.status !== "succeeded") throw new Error(`the run ${run.status}: ${run.error}`);
    const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(readFileSync(join(cwd, "usage.json"), "utf8"));
    const stored = statSync(join(cwd, ".rostrum/WORKFLOW.db")).size;
    return { run, cpuMs: (userCPUTime + systemCPUTime) / 1000, memoryMb: maxRSS / 1024, storedMb: stored / MB };
  });
}

async function stepRows(kind, kilobytes) {
  const command = `yes 'A line of output.' | head -c ${kilobytes * 1024}`;
  const cpuOf = async (count) => {
    const steps = Array.from({ length: count }, (_, index) => {
      const action = kind === "command" ? { run: command } : { prompt: "Work on {{ issue.title }}" };
      return { [`s${index}`]: { ...action, ...(index > 0 && { when: `steps.s${index - 1}.status == 'succeeded'` }) } };
    });
    return (await runIssue({ agents: { worker: { kind: "command", command } }, steps })).cpuMs;
  };
  const rounds = [];
  while (rounds.length < 3) {
    const base = await cpuOf(1);
    rounds.push({ few: ((await cpuOf(50)) - base) / 49, many: ((await cpuOf(250)) - base) / 249 });
  }
  const ratio = median(rounds.map(({ few, many }) => many / few));
  const what = `CPU for a ${kind} step that prints ${kilobytes} KB, with 250 steps`;
  return [
    { what, value: median(rounds.map(({ many }) => many)), unit: "ms" },
    { what: "the same against 50 steps", value: ratio, unit: "×", target: { atMost: 1.3 } },
  ];
}

async function turnRows(pieceBytes) {
  const stream = async (megabytes) => {
    const calls = Math.ceil((megabytes * MB) / (3 * pieceBytes));
    const command = `'${process.execPath}' '${support("streaming-agent.mjs")}' ${calls} ${pieceBytes}`;
    const measured = await runIssue({ agents: { worker: { kind: "claude", command } }, prompt: "Work" });
    if (measured.run.usage.output_tokens !== calls) throw new Error("some of the spending was not counted");
    return measured;
  };
  const [once, twice] = [await stream(STREAMED_MB), await stream(2 * STREAMED_MB)];
  const what = `store after a turn of ${STREAMED_MB} MB in pieces of ${pieceBytes / 1024} KB, against the stream`;
  return [
    { what, value: once.storedMb / STREAMED_MB, unit: "×", target: { atMost: 0.15 } },
    { what: "peak memory in that turn", value: once.memoryMb, unit: "MB" },
    {
      what: "the same with twice the stream, against it",
      value: twice.memoryMb / once.memoryMb,
      unit: "×",
      target: { atMost: 1.3 },
    },
  ];
}

export default async () => [
  ...(await stepRows("command", 4)),
  ...(await stepRows("command", 64)),
  ...(await stepRows("prompt", 16)),
  ...(await turnRows(1024)),
  ...(await turnRows(60 * 1024)),
  ...(await turnRows(4 * MB)),
];
