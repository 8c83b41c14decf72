import { existsSync, lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { providerKeys } from "../../http/providers.ts";
import { escapeControls } from "../../model/control-characters.ts";
import { RostrumError } from "../../model/error.ts";
import { isError } from "../../model/problem.ts";
import { testFilePath } from "../../testing/test-file.ts";
import { findFile, WORKFLOW_FILE_NAMES, workflowPath } from "../../workflow/files.ts";
import { loadWorkflowFile } from "../../workflow/load.ts";
import { formatOf } from "../../workflow/syntax.ts";
import { AGENT_NAMES, type Choices, NONE, REVIEWER_NAMES, TRACKER_NAMES } from "../init/choices.ts";
import { type DetectedProject, detectProject } from "../init/detect-project.ts";
import { publicForgeOf } from "../init/remote.ts";
import { agentsText, LABEL, REVIEW_SKILL, workflowText } from "../init/scaffold.ts";
import { testFileText } from "../init/test-cases.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { indent, printProblems, shortPath, show, table, tell } from "../terminal.ts";

export async function init(options: Options & Partial<Choices> & { readonly yes?: boolean }): Promise<ExitCode> {
  const path = workflowPath(options.file);
  const dir = dirname(path);
  const format = formatOf(path);
  if (existsSync(path)) {
    const advice = "`rostrum doctor` tests it, and `rostrum init -f FILE` writes another";
    throw new RostrumError("workflow_exists", `${shortPath(path)} is already there, and was left as it is; ${advice}`);
  }
  if (format === "toml") throw new RostrumError("usage", "`init` writes Markdown or YAML; name a .md or .yaml file");

  const found = await detectProject(dir, process.env);
  const interactive = process.stdin.isTTY && process.stderr.isTTY && !options.yes && !options.json;
  const choices = await resolveChoices(found, options, interactive);

  const files = new Map<string, string>();
  if (found.definedAgents === null) files.set(join(dir, "agents.toml"), agentsText(choices, found));
  const skills = join(dir, "skills");
  const skill = `${REVIEW_SKILL.name}.md`;
  if (choices.reviewer !== NONE && findFile(skills, [skill, REVIEW_SKILL.name]) === undefined) {
    files.set(join(skills, skill), REVIEW_SKILL.text);
  }
  const tests = testFilePath(path);
  if (lstatSync(tests, { throwIfNoEntry: false }) === undefined) files.set(tests, testFileText(choices));
  // Last, so that an `init` that fails half way can be run again.
  files.set(path, workflowText(format, choices, found));
  for (const [file, text] of files) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: "wx" });
  }

  // A command that was typed, or a file that was kept, can still be wrong.
  const { problems } = loadWorkflowFile(path);
  const ok = !problems.some(isError);
  const written = [...files.keys()].reverse();
  const notes = notesOn(choices, found);
  const sandbox = { on: found.sandbox.failure === null, hosts: found.sandbox.hosts, reason: found.sandbox.failure };
  const rostrum =
    path === findFile(process.cwd(), WORKFLOW_FILE_NAMES) ? "rostrum" : `rostrum -f ${JSON.stringify(shortPath(path))}`;
  show(options, { ok, written, ...choices, sandbox, notes, problems }, () =>
    [
      `Wrote ${written.map(shortPath).join(", ")}.\n${indent(summaryOf(choices, found), "  ")}`,
      ...(notes.length > 0 ? [notes.join("\n")] : []),
      `Next:\n${indent(nextSteps(choices, rostrum).join("\n"), "  ")}`,
      `\`${rostrum} doctor\` tests the set-up, and \`${rostrum} test\` the workflow. Neither calls a model.`,
    ].join("\n\n"),
  );
  if (!options.json) printProblems(process.stderr, problems);
  return ok ? EXIT.ok : EXIT.usage;
}

function summaryOf(choices: Choices, { definedAgents, sandbox: { failure, hosts } }: DetectedProject): string {
  const kept = (name: string, value: string): boolean => value !== NONE && definedAgents?.includes(name) === true;
  const reach = hosts.length > 0 ? hosts.join(", ") : "no host but the model's";
  return table([
    ...Object.entries(choices).map(([name, value]) => [name, kept(name, value) ? "as in agents.toml" : value]),
    ["sandbox", failure === null ? `on, allowing ${reach}` : "off"],
  ]);
}

/** What the user must still do before a first run. */
function notesOn(choices: Choices, found: DetectedProject): string[] {
  const { agents, committed, definedAgents, remote, sandbox, toolchain } = found;
  const wanted = (["worker", "reviewer"] as const).flatMap((role) =>
    definedAgents?.includes(role) ? [] : choices[role],
  );
  const missing = [...new Set(wanted)].filter((name) => name !== NONE && !agents.includes(name));
  const opensNetwork =
    sandbox.failure !== null && definedAgents === null && choices.worker === "codex" && toolchain.needsSockets === true;
  const token = [...providerKeys(choices.tracker).values()].find(({ secret }) => secret)?.variable;
  const guessedOrigin = token !== undefined && remote?.sshHost && !publicForgeOf(remote) ? remote.origin : undefined;
  return [
    ...missing.map(
      (name) => `\`${name}\` is not on PATH. Install it and log in, or name another agent in agents.toml.`,
    ),
    sandbox.failure !== null && `The sandbox is off, since none can start here: ${sandbox.failure}.`,
    opensNetwork && "Codex may use the network, which Node's tests need in its sandbox; agents.toml can close it.",
    !committed && "The repository has no commit, and each issue's branch starts from one. Commit before the first run.",
    choices.verify === NONE && "No command runs the tests. Name one under `verify` when you have one.",
    guessedOrigin !== undefined &&
      `The token will be sent to ${guessedOrigin}, a guess from the remote's SSH address. If the forge is elsewhere, correct \`tracker.provider\` first.`,
    token !== undefined &&
      !process.env[token] &&
      `Set ${token} to a token that may write issues, code and pull requests, and read checks.`,
    choices.tracker === "github" &&
      "Use a classic token with `repo`, or a GitHub App's token: a fine-grained one cannot call the Checks API.",
  ].filter((note) => note !== false);
}

function nextSteps({ tracker }: Choices, rostrum: string): string[] {
  const isLocal = tracker === "local";
  return [
    isLocal ? `${rostrum} issue create --title "…" --body "…"` : `# give an open issue the label \`${LABEL}\``,
    `${rostrum} run`,
    `${rostrum} accept ${isLocal ? "R-1" : "ISSUE"}`,
  ];
}

/** Gives the answer to a question; an empty one takes the suggestion. */
type Ask = (question: string, suggestion: string) => Promise<string>;

/** Settles each choice: by its flag, else by a question if `interactive`, else by what was found. */
async function resolveChoices(found: DetectedProject, flags: Partial<Choices>, interactive: boolean): Promise<Choices> {
  if (!interactive) return askQuestions(found, flags, async () => "");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Unlike `question`, the iterator keeps lines that are typed ahead, and ends on Ctrl-C and Ctrl-D.
  const lines = terminal[Symbol.asyncIterator]();
  tell(`Agents found: ${found.agents.join(", ") || NONE}. Enter takes the suggestion in brackets.`);
  try {
    return await askQuestions(found, flags, async (question, suggestion) => {
      terminal.setPrompt(escapeControls(`${question} [${suggestion}] `));
      terminal.prompt();
      const line = await lines.next();
      if (!line.done) return line.value.trim();
      tell("");
      throw new RostrumError("usage", "stopped; nothing was written");
    });
  } finally {
    terminal.close();
  }
}

async function askQuestions(found: DetectedProject, flags: Partial<Choices>, ask: Ask): Promise<Choices> {
  async function pick<Name extends string>(question: string, names: readonly Name[], usual: Name): Promise<Name> {
    for (;;) {
      const answer = (await ask(`${question} (${names.join(", ")})`, usual)).toLowerCase() || usual;
      const name = names.find((known) => known === answer);
      if (name !== undefined) return name;
      tell(`\`${answer}\` is not one of those.`);
    }
  }
  const command = async (question: string, usual: string = NONE): Promise<string> =>
    (await ask(`${question} (a command, or ${NONE})`, usual)) || usual;
  const { agents, definedAgents, remote, toolchain } = found;

  const first = agents[0] ?? "codex";
  const worker =
    flags.worker ??
    (definedAgents?.includes("worker") ? first : await pick("Which agent does the work?", AGENT_NAMES, first));
  const other = agents.find((name) => name !== worker) ?? worker;
  const reviewer =
    flags.reviewer ??
    (definedAgents?.includes("reviewer") ? other : await pick("Which agent reviews it?", REVIEWER_NAMES, other));
  const setup = flags.setup ?? (await command("What installs the dependencies?", toolchain.setup));
  const verify = flags.verify ?? (await command("What runs the tests?", toolchain.verify));
  const forge = publicForgeOf(remote);
  const trackers = TRACKER_NAMES.filter((name) => name === "local" || (forge ?? name) === name);
  const tracker = flags.tracker ?? (remote ? await pick("Where do issues come from?", trackers, "local") : "local");
  return { worker, reviewer, setup: setup.trim() || NONE, verify: verify.trim() || NONE, tracker };
}
