// Git opens `.gitignore` and its like without a look at what they are, and on a named pipe it then waits for ever.
import { WorkspaceError } from "../model/error.ts";
import { type Launch, withTimeout } from "./child.ts";
import { type CommandResult, runSystemProgram } from "./command.ts";

/** A search goes through all the files, so only a git that takes this long sets one off. */
const FIRST_SEARCH_MS = 5000;
const NAMES = ["-name", ".gitignore", "-o", "-name", ".gitattributes", "-o", "-name", ".gitmodules"];

/** Gives the result of `run`, which starts the launch. If that is slow and its folder has such a pipe, it is stopped. */
export async function unlessHeldByPipe(
  launch: Launch,
  signal: AbortSignal | undefined,
  run: (signal: AbortSignal) => Promise<CommandResult>,
): Promise<CommandResult> {
  const stop = new AbortController();
  const running = run(signal ? AbortSignal.any([signal, stop.signal]) : stop.signal);
  for (let waitMs = FIRST_SEARCH_MS; ; waitMs *= 2) {
    const result = await withTimeout(running, waitMs);
    if (result !== undefined) return result;
    const pipe = await findPipe(launch);
    if (!pipe) continue;
    stop.abort();
    const ended = await running;
    if (ended.exitCode !== null) return ended;
    throw new WorkspaceError("unsound_workspace", `${pipe} is a named pipe, on which git waits for ever; delete it`);
  }
}

/** Empty if there is none, or the search fails. */
function findPipe({ cwd, env }: Launch): Promise<string> {
  return runSystemProgram("find", [cwd, "(", ...NAMES, ")", "-type", "p", "-print", "-quit"], env).then(
    ({ stdout }) => stdout.trimEnd(),
    () => "",
  );
}
