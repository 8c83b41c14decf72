import { defineConfig } from "vitest/config";

const SLOW = "test/**/*.slow.test.ts";
const REAL = "test/real/**/*.test.ts";

const withScriptedAgents = {
  expect: { poll: { timeout: 30_000, interval: 25 } },
  // Most tests wait on child processes, so more files than cores may run at once.
  maxWorkers: 4,
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          ...withScriptedAgents,
          name: "quick",
          include: ["test/**/*.test.ts"],
          exclude: [SLOW, REAL],
          testTimeout: 60_000,
        },
      },
      { test: { ...withScriptedAgents, name: "slow", include: [SLOW], testTimeout: 180_000 } },
      {
        test: {
          name: "real",
          include: [REAL],
          testTimeout: 180_000,
          hookTimeout: 180_000,
          expect: { poll: { timeout: 90_000, interval: 100 } },
          fileParallelism: false,
        },
      },
    ],
  },
});
