import { type Choices, NONE } from "./choices.ts";
import { LABEL } from "./scaffold.ts";

/** A test file that passes for the workflow that `init` writes with these choices. */
export function testFileText(choices: Choices): string {
  const head = `# \`rostrum test\` plays these cases through the workflow's steps. It starts no agent and no command.
# \`rostrum test --coverage\` lists what no case reaches, and \`rostrum test --from ISSUE\` makes a case of a real run.`;
  const cases = [plainCase, sentBackCase, landingCase].map((write) => write(choices));
  return `${[head, ...cases].join("\n\n")}\n`;
}

/** The steps from the work to its end, which are taken again when it goes back. */
function workSteps({ reviewer, verify }: Choices): string[] {
  return reviewer === NONE && verify === NONE ? ["execute"] : ["execute", "verify"];
}

function pathAfter(choices: Choices, attempts: 1 | 2): string {
  const planning = choices.reviewer === NONE ? [] : ["plan", "review"];
  return `[${[...planning, ...Array.from({ length: attempts }, () => workSteps(choices)).flat()].join(", ")}]`;
}

function plainCase(choices: Choices): string {
  const labels = choices.tracker === "local" ? "" : `, labels: [${LABEL}]`;
  return `- name: the agent is told what the issue says
  issue: { title: Fix the parser, description: It drops the last line.${labels} }
  expect:
    status: succeeded
    path: ${pathAfter(choices, 1)} # the steps that run; each goes well unless \`given\` says otherwise
    prompts:
      execute: { contains: [Fix the parser, It drops the last line.] }`;
}

function sentBackCase(choices: Choices): string {
  const { reviewer, verify } = choices;
  if (reviewer === NONE && verify === NONE) {
    return `- name: an agent that is blocked parks the issue
  given: # by step, how it goes
    execute: { blocked: The staging database is down. }
  expect: { status: parked }`;
  }
  const [name, fault, outcome] =
    verify === NONE
      ? ["rejected work goes back to the agent, with the notes", "It has no test.", "decision: reject, notes"]
      : ["a failing test goes back to the agent, with its output", "2 tests failed", "exit: 1, output"];
  return `- name: ${name}
  given: # by step, with one outcome for each time that it runs
    verify: [{ ${outcome}: ${fault} }, { ${verify === NONE ? "decision: accept" : "exit: 0"} }]
  expect:
    status: succeeded
    path: ${pathAfter(choices, 2)}
    prompts:
      execute: { contains: ${fault} } # its last prompt`;
}

function landingCase(choices: Choices): string {
  const [what, key, text] =
    choices.tracker === "local"
      ? ["a conflict with the base", "conflict", "src/parser.txt"]
      : ["a review that asks for changes", "review", "Please rename it."];
  return `- name: ${what} goes back to the agent
  then: # what happens to the finished work
    - { ${key}: ${text} }
  expect:
    status: succeeded
    path: ${pathAfter(choices, 2)}
    prompts:
      execute: { contains: ${text} }`;
}
