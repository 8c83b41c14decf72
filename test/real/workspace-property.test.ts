import fc from "fast-check";
import { test } from "vitest";
import { play, scenarios, seeded } from "../support/git-scenario.ts";

// test/real/workspace-crashes.test.ts plays more scenarios, and a crash at every git call.
test("whatever agents, commands, people and crashes do, no work is lost and no bad work succeeds", async () => {
  await fc.assert(fc.asyncProperty(scenarios(), play), seeded(1, 5));
}, 180_000);
