import fc from "fast-check";
import { expect, test } from "vitest";
import { play, scenarios, seeded, startWorld } from "../support/git-scenario.ts";

/** A stage runs two batches for each of its git calls. */
const SLOW_MACHINE_MS = 1_800_000;
const NEVER = Number.POSITIVE_INFINITY;

/** One issue's life. Each stage goes on from the one before it, and ends in the batch that is crashed. */
const STAGES = [
  {
    name: "makes a workspace, commits and pushes",
    actions: ["person stashes", "after_create leaves a file", "agent writes", "verify leaves a file"],
    batch: "run",
  },
  {
    name: "takes in people's commits",
    actions: [
      "person dirties their checkout",
      "person moves the branch",
      "person pushes to the branch",
      "agent writes",
    ],
    batch: "run",
  },
  { name: "removes the workspace", actions: ["person edits in the workspace"], batch: "close and reopen" },
];

/** To die before one of these is the same as to die after it. */
const ONLY_READS = /^(rev-|ls-|diff|cat-file|for-each-ref|log|merge-base|show|status|check-|grep|var|version)/;

test.for(STAGES)(
  "killed at any git call while it $name, Rostrum recovers",
  { timeout: SLOW_MACHINE_MS },
  async (stage) => {
    const world = await startWorld({ submodule: false });
    const earlier = STAGES.slice(0, STAGES.indexOf(stage)).flatMap(({ actions, batch }) => [...actions, batch]);
    for (const action of [...earlier, ...stage.actions]) await world.act(action);
    const restore = world.snapshot();
    await world.act({ crash: stage.batch, call: NEVER, moment: "after" });
    const crashes = world.calls().flatMap((command, index) => {
      const moments = ONLY_READS.test(command) ? ["before"] : ["holding a lock", "after"];
      return moments.map((moment) => ({ crash: stage.batch, call: index + 1, moment, command }));
    });
    expect(crashes).not.toEqual([]);

    async function crashAndRecover(crash) {
      restore();
      expect((await world.act(crash)).status).toBe("killed");
      if (stage.batch === "run") expect(await world.act("run")).toMatchObject({ status: "succeeded", error: null });
      else expect(world.hasWorkspace(), "the workspace is left").toBe(false);
    }

    const faults = [];
    for (const crash of crashes) {
      await crashAndRecover(crash).catch(({ message, actual }) => faults.push({ ...crash, message, actual }));
    }
    expect(faults).toEqual([]);
  },
);

test("through many more scenarios, no work is lost and no bad work succeeds", {
  timeout: SLOW_MACHINE_MS,
}, async () => {
  await fc.assert(fc.asyncProperty(scenarios(), play), seeded(2, 8));
});
