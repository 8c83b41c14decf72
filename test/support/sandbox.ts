import { spawnSync } from "node:child_process";
import { test } from "vitest";

/** It does not ask Rostrum's own code, or a fault there would skip the tests that should find it. */
function whyNoSandbox() {
  const inner = ["bwrap", "--unshare-user", "--dev-bind", "/", "/", "nsenter", "--version"];
  const outer = ["--unshare-all", "--dev-bind", "/", "/", "--proc", "/proc"];
  const { error, status, stderr } = spawnSync("bwrap", [...outer, ...inner], { encoding: "utf8" });
  if (error) return "bubblewrap is not installed";
  return status === 0 ? undefined : stderr.trim() || "bubblewrap failed";
}

/** `.ci/run` sets the variable, so that there these tests fail and are not skipped. */
const why = process.env.ROSTRUM_REQUIRE_SANDBOX ? undefined : whyNoSandbox();
if (why) process.stderr.write(`Tests that need a sandbox are SKIPPED, since none can start here: ${why}\n`);

export const CAN_SANDBOX = why === undefined;

/** A test that starts a sandbox. */
export const sandboxTest = test.skipIf(!CAN_SANDBOX);
