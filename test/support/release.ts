import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { buildRelease } from "../../bench/support/release.mjs";
import { CLI } from "./project.ts";

const FIRST_RELEASE = "0f129c3";

/** Builds the first release for a file's tests. They are skipped in a checkout that lacks its commit. */
export function useFirstRelease() {
  let dir: string;
  let command: string | undefined;
  beforeAll(() => {
    dir = mkdtempSync(join(tmpdir(), "rostrum-release-"));
    command = buildRelease(FIRST_RELEASE, dir);
  });
  afterAll(() => rmSync(dir, { recursive: true, force: true }));
  beforeEach(({ skip }) => skip(command === undefined, `this checkout's git history lacks ${FIRST_RELEASE}`));

  /** `cli` is for `project`. It runs the release until `upgrade()`, and today's version after. */
  return function install() {
    const cli = [process.execPath, command];
    return { cli, upgrade: () => void cli.splice(1, 1, CLI) };
  };
}
