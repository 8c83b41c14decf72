import { RostrumError } from "../../model/error.ts";
import { isAtRest } from "../../model/record.ts";
import { attachTo } from "../../steering/attach.ts";
import { isLocked } from "../../store/lock.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { tell } from "../terminal.ts";

export function attach(identifier: string | undefined, options: Options): Promise<ExitCode> {
  return withContext(options, async (context) => {
    const issue = await context.issue(identifier);
    const name = issue.identifier;
    if (!process.stdin.isTTY || !process.stdout.isTTY || options.json)
      throw new RostrumError("usage", "`attach` needs a terminal, and has no JSON; from a script, use `rostrum say`");
    const ended = new AbortController();
    let opened = false;
    for (const signal of ["SIGHUP", "SIGTERM"]) process.on(signal, () => ended.abort());
    // Once the agent has the terminal, Ctrl-C is meant for it.
    process.on("SIGINT", () => opened || ended.abort());

    const code = await attachTo(await context.openWorkflow(), issue, {
      env: process.env,
      signal: ended.signal,
      tell,
      onOpen(agent, workspace) {
        opened = true;
        tell(`Opening the agent ${agent} in ${workspace}. ${name} is held until you leave it.`);
      },
    });
    const { store } = context;
    const { standing } = store.journal.recordOrNew(issue);
    if (isAtRest(standing))
      tell(`${name} is handed back, and still ${standing.kind}; \`rostrum retry ${name}\` has its agent go on.`);
    else if (isLocked(store.file)) tell(`${name} is handed back.`);
    else tell(`${name} is handed back; \`rostrum run\` or \`rostrum serve\` goes on with it.`);
    return code === 0 ? EXIT.ok : EXIT.failed;
  });
}
