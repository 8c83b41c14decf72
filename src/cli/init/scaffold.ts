import { stringify } from "yaml";
import { PHASE_INSTRUCTIONS } from "../../workflow/engines.ts";
import { indent } from "../terminal.ts";
import { type AgentName, type Choices, NONE } from "./choices.ts";
import type { DetectedProject } from "./detect-project.ts";
import { providerOf } from "./remote.ts";

/** The label that hands a forge's issue to Rostrum. */
export const LABEL = "rostrum";

const TABLES: Readonly<Record<AgentName, Readonly<Record<string, string>>>> = {
  codex: { kind: "codex" },
  claude: { kind: "claude" },
  opencode: { kind: "acp", command: "opencode acp" },
};

const CLOSED_NETWORK = "network = false # true lets its sandbox install packages, and run tests that open a port";
const OPEN_NETWORK = `# false is safer, but then Node's child processes lose their output, and tests fail with no reason shown.
network = true`;

/** Replaces what `engine: plan` tells the reviewer of finished work, starting from the built-in text. */
export const REVIEW_SKILL = {
  name: "phase-verify",
  text: `---
description: What the reviewer is told about finished work. Add your team's own rules.
---
${PHASE_INSTRUCTIONS.verify.text}
`,
} as const;

export function workflowText(format: "markdown" | "yaml", choices: Choices, found: DetectedProject): string {
  const settings = [trackerPart, workspacePart, sandboxPart, checksPart, landingPart, budgetPart, agentsPart]
    .map((part) => part(choices, found))
    .filter((text) => text !== "")
    .join("\n\n");
  const prompt = `Work on {{ issue.identifier }}: {{ issue.title }}

{{ issue.description }}

Follow this repository's conventions, and test what you change. Do not commit: Rostrum does that.`;
  // In a raw block, braces in the command are not taken for Liquid.
  const command = /\{[{%]/.test(choices.verify) ? `{% raw %}${choices.verify}{% endraw %}` : choices.verify;
  const whole = choices.verify === NONE ? prompt : `${prompt}\nThe tests run with \`${command}\`.`;
  return format === "markdown"
    ? `---\n${settings}\n---\n${whole}\n`
    : `${settings}\n\nprompt: |\n${indent(whole, "  ")}\n`;
}

export function agentsText(choices: Choices, { toolchain, sandbox }: DetectedProject): string {
  const tables = rolesOf(choices).map(([role, agent]) => {
    const lines = Object.entries(TABLES[agent]).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
    const unconfinedWorker = role === "worker" && sandbox.failure !== null;
    if (unconfinedWorker && agent === "codex") {
      lines.push(toolchain.needsSockets ? OPEN_NETWORK : CLOSED_NETWORK);
      const { cacheVariable: cache } = toolchain;
      if (cache) lines.push(`env = { ${cache} = "/tmp/rostrum-build-cache" } # the sandbox cannot write the usual one`);
    }
    if (unconfinedWorker && agent !== "codex")
      lines.push("# It has no sandbox; `allowed_tools` narrows what it may do.");
    return [`[${role}]`, ...lines].join("\n");
  });
  return `# Each agent uses its own login and default model; \`model = "…"\` picks another.\n${tables.join("\n\n")}\n`;
}

function rolesOf({ worker, reviewer }: Choices): (readonly [role: string, agent: AgentName])[] {
  return [["worker", worker], ...(reviewer === NONE ? [] : [["reviewer", reviewer] as const])];
}

/** A value on one line of YAML. */
function inline(value: unknown): string {
  return stringify(value, {
    collectionStyle: "flow",
    lineWidth: 0,
    blockQuote: false,
    doubleQuotedAsJSON: true,
  }).trimEnd();
}

function trackerPart({ tracker }: Choices, { remote }: DetectedProject): string {
  if (tracker === "local")
    return "# Issues are kept on this machine: see `rostrum issue --help`.\ntracker: { kind: local }";
  return `# An open issue with the label \`${LABEL}\` becomes a pull request. The transitions are labels too.
tracker:
  kind: ${tracker}
  provider: ${inline(providerOf(tracker, remote))}
  required_labels: [${LABEL}]
  transitions: { start: working, success: needs review, parked: stuck }
  comments: true # what people who may push write on the issue reaches the agent
pull_request: true`;
}

function workspacePart({ setup }: Choices): string {
  const mode =
    "# Each issue gets a worktree on a branch of its own, so no agent works in your checkout.\nworkspace: { mode: worktree }";
  if (setup === NONE) return mode;
  return `${mode}
hooks:
  timeout_ms: 600000
  # A fresh worktree has no dependencies installed. This runs outside the agent's sandbox.
  after_create: ${inline(setup)}`;
}

function sandboxPart(_choices: Choices, { sandbox: { failure, hosts } }: DetectedProject): string {
  const lines = [
    "sandbox:",
    hosts.length > 0 ? "  hosts:" : "  hosts: []",
    ...hosts.map((host) => `    - ${inline(host)}`),
  ];
  const what =
    "# Agents and `verify` see the workspace and your toolchains, and reach only their model and these hosts.";
  if (failure === null) return [what, ...lines].join("\n");
  const off =
    "# No sandbox could start when this was written. Uncomment this where one can; `rostrum doctor` tests it.";
  return [off, ...lines.map((line) => `# ${line}`)].join("\n");
}

function checksPart({ reviewer, verify }: Choices): string {
  const tests =
    verify === NONE
      ? "# Name your test command here, and work that fails it goes back to the agent.\n# verify: make test"
      : `# Work that fails this goes back to the agent, with the output.\nverify: ${inline(verify)}`;
  if (reviewer === NONE) return tests;
  return `# The reviewer judges the worker's plan, and then its work by skills/${REVIEW_SKILL.name}.md.
# \`react\` is cheaper: one step, and no review.
engine: plan

${tests}`;
}

function landingPart({ tracker }: Choices): string {
  if (tracker === "local") {
    return `# Finished work that conflicts with its base goes back to the agent.
# \`manual\` merges on \`rostrum accept\`, and \`green\` as soon as \`verify\` passes on the merged result.
landing: { merge: manual }`;
  }
  return `# A failed check, a review that asks for changes and a conflict each go back to the agent.
# \`manual\` leaves the merge to you, \`approved\` merges on an approval and passed checks, and \`green\` on passed checks alone.
landing: { merge: manual }`;
}

function budgetPart(choices: Choices, { definedAgents }: DetectedProject): string {
  // `check` warns of a token limit that an agent cannot report on.
  const counted = rolesOf(choices).every(([role, agent]) => agent !== "opencode" && !definedAgents?.includes(role));
  return `# An issue that reaches one of these is parked until you retry it.
budget: { max_minutes: 60, max_attempts: 5${counted ? ", max_tokens: 10000000" : ""} }
agent: { max_concurrent_agents: 3 }`;
}

/** An agents.toml that is already there is left alone, so the agents that it lacks are defined here. */
function agentsPart(choices: Choices, { definedAgents }: DetectedProject): string {
  const lacking = rolesOf(choices).filter(([role]) => definedAgents !== null && !definedAgents.includes(role));
  if (lacking.length === 0) return "";
  return ["agents:", ...lacking.map(([role, agent]) => `  ${role}: ${inline(TABLES[agent])}`)].join("\n");
}
