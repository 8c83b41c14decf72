// How soon `say --now` reaches the model of a real agent that is in mid-turn.
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { CLI, median } from "./support/measure.mjs";
import { onTestFinished, testSupport, withCleanUp } from "./support/test-support.mjs";

const MESSAGES = 5;

async function measure(kind) {
  const [{ inOrder, startModelServer }, { scratch }, { realAgents }] = await Promise.all(
    ["model-server", "scratch", "real-agents"].map(testSupport),
  );
  const heardAt = new Map();
  const model = await startModelServer((request) => {
    const [message] = /Message \d+/.exec(request.prompt) ?? [];
    if (!heardAt.has(message)) heardAt.set(message, performance.now());
    return inOrder({ shell: "true" }, { hang: true })(request);
  });
  const { env, tables } = realAgents(model);
  const settings = { tracker: { kind: "local" }, agents: { worker: tables[kind] } };
  const cwd = scratch({ "WORKFLOW.md": `---\n${JSON.stringify(settings)}\n---\nWork on {{ issue.title }}\n` });
  const rostrum = (...args) => promisify(execFile)(process.execPath, [CLI, ...args], { cwd, env });
  await rostrum("issue", "create", "--title", "It");
  const batch = rostrum("run");
  const ended = batch.catch((error) => error);
  onTestFinished(() => batch.child.kill() && ended);
  async function untilCalls(count) {
    while (model.requests.length < count) {
      if (batch.child.exitCode !== null) throw new Error((await ended).stderr);
      await sleep(20);
    }
  }
  const times = [];
  await untilCalls(2);
  for (let n = 1; n <= MESSAGES; n++) {
    const began = performance.now();
    await rostrum("say", "--now", "R-1", `Message ${n}`);
    await untilCalls(2 * n + 2);
    times.push(heardAt.get(`Message ${n}`) - began);
  }
  const what = `${kind}: from the command's start to the model, median of ${MESSAGES}`;
  return { what, value: median(times), unit: "ms", target: { atMost: 2000 } };
}

export default async () => [await withCleanUp(() => measure("codex")), await withCleanUp(() => measure("claude"))];
