import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { RostrumError } from "../model/error.ts";
import { didYouMean } from "../model/problem.ts";
import type { Steering } from "../steering/steer.ts";
import { AGENT_NAMES, REVIEWER_NAMES, TRACKER_NAMES } from "./init/choices.ts";
import { type ExitCode, looksLikeFile, withFile } from "./options.ts";

/** The command line. Each command's code is loaded only when it is used. */
export function createProgram(): Command {
  const program = new Command("rostrum")
    .description(manifest.description)
    .version(manifest.version)
    .enablePositionalOptions()
    .exitOverride();
  addSetupCommands(program.commandsGroup("Set up:"));
  addRunCommands(program.commandsGroup("Work issues:"));
  addIssueCommands(program.command("issue").description("keep issues in the local tracker"));
  addStatusCommands(program.commandsGroup("See what happens:"));
  addSteeringCommands(program.commandsGroup("Steer:"));
  addWorkflowCommands(program.commandsGroup("Write a workflow:"));
  addHookCommands(program.command("hooks").description("see and try hooks"));
  program.commandsGroup("Help:").helpCommand(true);
  addCommonOptions(program);
  return program;
}

/** Each command reads these itself. Read once at the top, `-f` would also be found in a text such as "-fix it". */
function addCommonOptions(command: Command): void {
  command
    .option("-f, --file <file>", "the workflow file (default: WORKFLOW.md, .yaml, .yml or .toml)")
    .option("--json", "print the result as JSON");
  for (const sub of command.commands) addCommonOptions(sub);
}

function add(parent: Command, usage: string, description: string): Command {
  return parent.command(usage).description(description);
}

function withVars(program: Command, usage: string, description: string, isDefault = false): Command {
  return program
    .command(usage, { isDefault })
    .description(description)
    .option("--var <name=value>", "set a variable; the value is read as a YAML scalar", collect);
}

function addWorkflowCommands(program: Command): void {
  withVars(program, "check [file]", "report every problem in the workflow, running nothing")
    .option("--strict", "fail on warnings too")
    .action(
      withExitCode(async (it, [file]) =>
        (await import("./commands/check.ts")).check(withFile(it.optsWithGlobals(), file)),
      ),
    );

  withVars(program, "preview [file]", "show the prompt that an agent would get")
    .option("--issue <id>", "for this issue, not a sample")
    .option("--step <name>", "for this step, not the first")
    .option("--attempt <number>", "for this attempt, counted from 1", wholeNumber(1))
    .action(
      withExitCode(async (it, [file]) =>
        (await import("./commands/preview.ts")).preview(withFile(it.optsWithGlobals(), file)),
      ),
    );

  withVars(program, "test [file]", "play the cases of the workflow's test file, running nothing")
    .option("--coverage", "also list the steps, conditions and ways back that no case reaches")
    .option("--from <issue>", "print a case made from this issue's real runs")
    .action(
      withExitCode(async (it, [file]) => {
        const options = withFile(it.optsWithGlobals(), file);
        const from: string | undefined = it.getOptionValue("from");
        if (from === undefined) return (await import("./commands/test.ts")).test(options);
        return (await import("./commands/replay.ts")).printCase(from, options);
      }),
    );

  withVars(program, "replay [issues...]", "show what the workflow would now do differently for issues that have run")
    .option("--with <file>", "try this workflow in its place")
    .action(withExitCode(async (it, ids) => (await import("./commands/replay.ts")).replay(ids, it.optsWithGlobals())));

  withVars(program, "lsp", "serve an editor with problems, fixes, completion and definitions, on stdio")
    .option("--stdio", "changes nothing; some editors pass it")
    .action(withExitCode(async (it) => (await import("./commands/lsp.ts")).lsp(it.optsWithGlobals())));
}

function addRunCommands(program: Command): void {
  withVars(
    program,
    "run [file] [issues...]",
    "work these issues, or all that are ready, or a standalone file; then exit",
  )
    .option("--dry-run", "show what would run, and start nothing")
    .action(
      withExitCode(async (it, args) => {
        const file = args[0] !== undefined && looksLikeFile(args[0]) ? args[0] : undefined;
        const issues = args.slice(file === undefined ? 0 : 1);
        return (await import("./commands/run.ts")).run(issues, withFile(it.optsWithGlobals(), file));
      }),
    );

  withVars(program, "serve [file]", "work issues as they come, until stopped (the default command)", true)
    .option("--port <number>", "serve the dashboard and the API; 0 takes a free port", wholeNumber(0, 65_535))
    .option("--logs-root <dir>", "also write the log to rostrum.log in this folder")
    .addOption(new Option("--i-understand-that-this-will-be-running-without-the-usual-guardrails").hideHelp())
    .allowExcessArguments()
    .action(
      withExitCode(async (it, [file, extra]) => {
        const commands = program.commands.map((command) => command.name());
        if (file !== undefined && !program.args.includes("serve") && !looksLikeFile(file)) {
          throw new RostrumError(
            "usage",
            `unknown command \`${file}\`${didYouMean(file, commands) || "; see `rostrum --help`"}`,
          );
        }
        if (extra !== undefined)
          throw new RostrumError("usage", `\`serve\` takes one workflow file, and not \`${extra}\``);
        return (await import("./commands/serve.ts")).serve(withFile(it.optsWithGlobals(), file));
      }),
    );

  add(program, "worker", "join the workflow's cluster, and run its agents on this machine")
    .option("--slots <number>", "how many issues to work at once", wholeNumber(1), 4)
    .option("--var <name=value>", "a variable that the workflow needs to load; runs get the coordinator's", collect)
    .action(withExitCode(async (it) => (await import("./commands/worker.ts")).worker(it.optsWithGlobals())));
}

function addIssueCommands(parent: Command): void {
  const issue = (): Promise<typeof import("./commands/issue.ts")> => import("./commands/issue.ts");
  const withFields = (usage: string, description: string, needsTitle: boolean): Command =>
    parent
      .command(usage)
      .description(description)
      .addOption(new Option("--title <text>", "one line").makeOptionMandatory(needsTitle))
      .option("--body <text>", "the description; - reads it from stdin")
      .option("--label <name>", "add a label", collect)
      .option("--blocked-by <id>", "an issue that must be finished first", collect)
      .option("--priority <number>", "1 is worked first", wholeNumber(1, 4));

  withFields("create", "add an issue", true)
    .option("--state <state>", "its state, if not Todo")
    .action(withExitCode(async (it) => (await issue()).create(it.optsWithGlobals())));
  parent
    .command("list")
    .description("list the issues")
    .option("--state <state>", "only those in this state")
    .action(withExitCode(async (it) => (await issue()).list(it.optsWithGlobals())));
  parent
    .command("show <id>")
    .description("show an issue and its comments")
    .action(withExitCode(async (it, [id = ""]) => (await issue()).showIssue(id, it.optsWithGlobals())));
  withFields("edit <id>", "change an issue", false)
    .option("--remove-label <name>", "take a label off", collect)
    .option("--remove-blocked-by <id>", "no longer wait for this issue", collect)
    .action(withExitCode(async (it, [id = ""]) => (await issue()).edit(id, it.optsWithGlobals())));
  parent
    .command("move <id> <state...>")
    .description("change an issue's state")
    .action(
      withExitCode(async (it, [id = "", ...state]) => (await issue()).move(id, state.join(" "), it.optsWithGlobals())),
    );
  parent
    .command("comment <id> <text...>")
    .description("comment on an issue; its agent sees it in the next attempt")
    .action(
      withExitCode(async (it, [id = "", ...text]) => (await issue()).comment(id, text.join(" "), it.optsWithGlobals())),
    );
  parent
    .command("import <file>")
    .description("add the issues of a CSV or JSON export from Jira, Linear or GitHub")
    .action(withExitCode(async (it, [file = ""]) => (await issue()).importIssues(file, it.optsWithGlobals())));
}

function addHookCommands(parent: Command): void {
  const hooks = (): Promise<typeof import("./commands/hooks.ts")> => import("./commands/hooks.ts");
  parent
    .command("list")
    .description("list the declared hooks, and where each choice came from")
    .action(withExitCode(async (it) => (await hooks()).list(it.optsWithGlobals())));
  parent
    .command("events")
    .description("list the events that a hook can name")
    .action(withExitCode(async (it) => (await hooks()).events(it.optsWithGlobals())));
  parent
    .command("run <event>")
    .description("try an event's hooks")
    .option("--issue <id>", "on this issue, not a sample")
    .action(withExitCode(async (it, [event = ""]) => (await hooks()).run(event, it.optsWithGlobals())));
}

function addStatusCommands(program: Command): void {
  add(program, "status [issue]", "show where the issues stand").action(
    withExitCode(async (it, [id]) => (await import("./commands/status.ts")).status(id, it.optsWithGlobals())),
  );
  add(program, "report", "show what was finished, merged, parked and spent")
    .option("--since <period>", "such as today, 24h, 7d, 2w or 2026-01-31 (default: 7d)")
    .action(withExitCode(async (it) => (await import("./commands/report.ts")).report(it.optsWithGlobals())));
  add(program, "logs [issue]", "show what has happened; for one issue, its transcript too")
    .option("-F, --follow", "keep showing new events")
    .option("-n, --lines <number>", "start this many events back", wholeNumber(0), 500)
    .action(withExitCode(async (it, [id]) => (await import("./commands/logs.ts")).logs(id, it.optsWithGlobals())));
  add(program, "diff [issue]", "show an issue's work").action(
    withExitCode(async (it, [id]) => (await import("./commands/diff.ts")).diff(id, it.optsWithGlobals())),
  );
  add(program, "explain [issue]", "say why an issue is or is not running").action(
    withExitCode(async (it, [id]) => (await import("./commands/explain.ts")).explain(id, it.optsWithGlobals())),
  );
}

function addSteeringCommands(program: Command): void {
  const steer = async (it: Command, id: string | undefined, steering: Steering): Promise<ExitCode> =>
    (await import("./commands/steer.ts")).steerIssue(id, steering, it.optsWithGlobals());

  add(program, "retry [issues...]", "work issues again now")
    .option("--all", "every parked issue that is still open")
    .action(withExitCode(async (it, ids) => (await import("./commands/retry.ts")).retry(ids, it.optsWithGlobals())));
  const pauseOrResume = (action: "pause" | "resume") =>
    withExitCode(async (it) => (await import("./commands/pause.ts")).pauseOrResume(action, it.optsWithGlobals()));
  add(program, "pause", "start nothing more until `rostrum resume`")
    .option("--now", "interrupt the turns that are under way too")
    .option("--reason <text>", "why, for whoever sees the pause")
    .action(pauseOrResume("pause"));
  add(program, "resume", "end a pause").action(pauseOrResume("resume"));
  add(program, "stop [issue]", "stop an issue, and keep it stopped").action(
    withExitCode((it, [id]) => steer(it, id, { action: "stop" })),
  );
  add(program, "say <issue> [text...]", "queue a message as the agent's next turn")
    .option("--now", "interrupt the agent's turn, so that it reads the message next")
    .action(withExitCode(async (it, words) => (await import("./commands/steer.ts")).say(words, it.optsWithGlobals())));
  add(program, "attach [issue]", "hold an issue, and open its agent's own terminal session on its conversation").action(
    withExitCode(async (it, [id]) => (await import("./commands/attach.ts")).attach(id, it.optsWithGlobals())),
  );
  add(program, "approve [issue]", "let a waiting step run").action(
    withExitCode((it, [id]) => steer(it, id, { action: "approve" })),
  );
  add(program, "accept <issue>", "say yes to finished work, so that it is merged").action(
    withExitCode(async (it, [id = ""]) => (await import("./commands/accept.ts")).acceptIssue(id, it.optsWithGlobals())),
  );
  add(program, "reject [issue]", "send a waiting step, or finished work, back to the agent")
    .requiredOption("--notes <text>", "what the agent is to change")
    .action(withExitCode((it, [id]) => steer(it, id, { action: "reject", notes: it.getOptionValue("notes") })));
}

/** Adapts a function that returns an exit code to Commander's `action`. */
function withExitCode(
  perform: (command: Command, args: string[]) => Promise<ExitCode>,
): (this: Command) => Promise<void> {
  return async function () {
    process.exitCode = await perform(this, this.args);
  };
}

/** Collects an option that may be repeated. */
function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

function wholeNumber(least: number, most: number = Number.MAX_SAFE_INTEGER): (value: string) => number {
  return (value) => {
    if (/^\d+$/.test(value) && Number(value) >= least && Number(value) <= most) return Number(value);
    throw new InvalidArgumentError(`It must be a whole number from ${least}${most < 1e6 ? ` to ${most}` : " up"}.`);
  };
}

function addSetupCommands(program: Command): void {
  const choice = (flags: string, description: string, names: readonly string[]): Option =>
    new Option(flags, description).choices(names);

  program
    .command("init")
    .description("write a working workflow for this repository and the agents found")
    .addOption(choice("--worker <agent>", "the agent that does the work", AGENT_NAMES))
    .addOption(choice("--reviewer <agent>", "the agent that reviews it", REVIEWER_NAMES))
    .addOption(choice("--tracker <kind>", "where issues come from; a forge is that of the remote", TRACKER_NAMES))
    .option("--setup <command>", "what installs the dependencies in a fresh checkout, or none")
    .option("--verify <command>", "what runs the tests, or none")
    .option("-y, --yes", "ask nothing, and take what was found")
    .action(withExitCode(async (it) => (await import("./commands/init.ts")).init(it.optsWithGlobals())));

  program
    .command("doctor")
    .description("test the agents, secrets, tracker, git and folders, with no model call")
    .option("--var <name=value>", "set a variable that the workflow needs", collect)
    .action(withExitCode(async (it) => (await import("./commands/doctor.ts")).doctor(it.optsWithGlobals())));
}
