import { serveEditor } from "../../lsp/server.ts";
import { workflowPath } from "../../workflow/files.ts";
import { EXIT, type ExitCode, type Options, overridesFrom } from "../options.ts";

/** Returns once the server listens. The editor ends the process, with the exit code that the protocol asks for. */
export function lsp(options: Options): ExitCode {
  const named = options.file === undefined ? undefined : workflowPath(options.file);
  serveEditor(process.stdin, process.stdout, { named, overrides: overridesFrom(options) });
  return EXIT.ok;
}
