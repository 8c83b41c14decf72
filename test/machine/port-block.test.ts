import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { reserveBlock, reservePorts } from "../../src/machine/port-block.ts";
import { oneIssue, runFirst, runUntil, script, waitFor } from "../support/project.ts";
import { sandboxTest } from "../support/sandbox.ts";

/** Whether the block can be had now. */
async function isFree(first) {
  const block = await reserveBlock(first);
  block?.release();
  return block !== undefined;
}

test("1,000 runs at once get ten ports each, and none is shared", async () => {
  const blocks = await Promise.all(Array.from({ length: 1000 }, reservePorts));
  for (const block of blocks) block.release();
  const ports = blocks.flatMap(({ first }) => Array.from({ length: 10 }, (_, index) => first + index));
  expect(new Set(ports).size).toBe(10_000);
});

test("a block is passed over while something listens on one of its ports", async () => {
  const { first, release } = await reservePorts();
  const server = createServer().listen(first + 9, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  release();
  expect(await isFree(first)).toBe(false);
  server.close();
  await expect.poll(() => isFree(first)).toBe(true);
});

test("another process's run keeps its block until that process is killed", async () => {
  const where = await oneIssue(`echo $ROSTRUM_PORT > "$OUT/port"; ${waitFor("never")}`);
  const batch = await runUntil(where, "port");
  const first = Number(where.trace("port"));
  expect(await isFree(first)).toBe(false);
  await batch.kill("SIGKILL");
  await expect.poll(() => isFree(first)).toBe(true);
});

async function expectOnePort(settings) {
  const worker = script('echo "$ROSTRUM_PORT $PORT $ROSTRUM_TASK_ID $TITLE"', {
    env: { PORT: "$ROSTRUM_PORT", TITLE: "$ROSTRUM_TASK_TITLE" },
  });
  const listen = `node -e 'const s = require("net").createServer().listen(process.env.ROSTRUM_PORT, "127.0.0.1", () => { console.log(String(s.address().port)); s.close(); })'`;
  const note = 'echo $ROSTRUM_PORT >> "$OUT/ports"';
  const hooks = ["before_run", "turn_end", "after_run"].map((event) => ({ event, command: note }));
  const steps = { work: { prompt: "Work" }, serve: { run: listen } };
  const where = await oneIssue("", { agents: { worker }, hooks, steps, ...settings }, { env: { ROSTRUM_PORT: "1" } });
  expect(await runFirst(where)).toMatchObject({ steps: ["work succeeded", "serve succeeded"] });
  const [agent, port] = (await where.events("R-1")).flatMap(({ type, output }) =>
    type === "step_finished" ? output : [],
  );
  expect(Number(port)).toBeGreaterThanOrEqual(10_100);
  expect(agent.trim()).toBe(`${port} ${port} R-1 Fix it`);
  expect(where.trace("ports")).toBe(`${port}\n`.repeat(3));
}

test("a run's agent, steps and hooks get one port, and the agent the issue's variables", () => expectOnePort({}));

sandboxTest("the port and the variables reach into the sandbox", () => expectOnePort({ sandbox: true }));
