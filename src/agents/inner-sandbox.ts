// An agent whose own sandbox cannot start reports a finished turn, though none of its commands ran. Pure.
import { excerpt } from "../model/text.ts";
import type { TurnEnd } from "./connection.ts";

/** What bubblewrap, Codex and Claude Code print in place of a command's output. */
const NOT_STARTED =
  /(?:^|")((?:bwrap|apply-seccomp): .*|.*(?:error building bubblewrap command|[Ss]andbox.{0,40}failed to initialize).*)/m;

/** Follows the commands of one turn. */
export class InnerSandboxWatch {
  #cause: string | undefined;
  #ranAny = false;

  onCommandOutput(output: string): void {
    const cause = NOT_STARTED.exec(output.slice(0, 1000))?.[1];
    this.#cause ??= cause;
    // A project's own tests may print the same, but then other commands have worked.
    this.#ranAny ||= cause === undefined;
  }

  judge(end: TurnEnd): TurnEnd {
    if (end.status !== "completed" || this.#cause === undefined || this.#ranAny) return end;
    const errorOutput = `: ${excerpt(this.#cause)}`;
    const remedy =
      "switch it off in the agent's `command` or managed settings, since Rostrum's sandbox holds the agent";
    return {
      status: "failed",
      errorOutput,
      error: `the agent ran nothing, because its own sandbox could not start${errorOutput}; ${remedy}`,
    };
  }
}
