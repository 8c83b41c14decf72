import * as z from "zod";
import { cutMark } from "../../model/output.ts";
import type { ToolCallResult } from "../session.ts";

/** What Claude Code adds to the result of a command that it does not count as failed. */
const commandFacts = z.object({
  stdout: z.string(),
  stderr: z.string(),
  interrupted: z.boolean().optional(),
  backgroundTaskId: z.string().optional(),
  /** There when a status other than 0 is no failure, as when `grep` finds nothing. */
  returnCodeInterpretation: z.string().optional(),
  /** There when the output was too long, and `stdout` is only its start. */
  persistedOutputSize: z.number().optional(),
});

/** The result of the tool `Bash`. `told` is what the model was told, and `facts` the message's `tool_use_result`. */
export function commandResult(told: string, failed: boolean, facts: unknown): ToolCallResult {
  const status = failed ? /^Exit code (\d{1,10})(?:\n|$)/.exec(told) : null;
  if (status) return { output: told.slice(status[0].length), exitCode: Number(status[1]), failed };
  const known = commandFacts.safeParse(facts).data;
  if (failed || known === undefined || known.interrupted || known.backgroundTaskId !== undefined) {
    return { output: told, exitCode: null, failed };
  }
  // The rest is in a file, which is not read: a path from a sandboxed agent could lead anywhere on the host.
  const missing = (known.persistedOutputSize ?? 0) - Buffer.byteLength(known.stdout);
  const output = [known.stdout, missing > 0 && cutMark(missing), known.stderr].filter(Boolean).join("\n");
  return { output, exitCode: known.returnCodeInterpretation === undefined ? 0 : null, failed };
}
