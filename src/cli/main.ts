import { CommanderError } from "commander";
import { codeOf, messageOf, OperationError, RostrumError } from "../model/error.ts";
import { withShortLine } from "../model/problem.ts";
import { WorkflowError } from "../workflow/load.ts";
import { EXIT, type ExitCode } from "./options.ts";
import { createProgram } from "./program.ts";
import { printJson, printProblems, tell } from "./terminal.ts";

// A reader that has gone away, such as `head` or a closed terminal, must not end the agents' supervisor.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

createProgram()
  .parseAsync()
  .catch((error: unknown) => {
    process.exitCode = report(error, process.argv.includes("--json"));
  });

function report(error: unknown, json: boolean): ExitCode {
  if (error instanceof CommanderError) {
    if (error.exitCode === 0) return EXIT.ok;
    if (json) printJson({ ok: false, error: { code: "usage", message: error.message.replace(/^error: /, "") } });
    return EXIT.usage;
  }
  if (error instanceof WorkflowError) {
    if (json) printJson({ ok: false, problems: error.problems.map(withShortLine) });
    else printProblems(process.stderr, error.problems);
    return EXIT.usage;
  }
  const expected = error instanceof RostrumError || (error instanceof Error && "syscall" in error);
  const code = codeOf(error) ?? "internal_error";
  if (json) printJson({ ok: false, error: { code, message: messageOf(error) } });
  tell(`error: ${!expected && error instanceof Error ? error.stack : messageOf(error)}`);
  return error instanceof RostrumError && !(error instanceof OperationError) ? EXIT.usage : EXIT.failed;
}
