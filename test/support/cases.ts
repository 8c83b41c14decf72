import { join } from "node:path";
import { vi } from "vitest";
import { stringify } from "yaml";
import { test as testCommand } from "../../src/cli/commands/test.ts";
import { WorkflowError } from "../../src/workflow/load.ts";
import { scratch } from "./scratch.ts";

/** Runs `rostrum test` in this process. A bad file gives `problems`, and no `code`. */
export async function runTests(file, options = {}) {
  const printed = { stdout: "", stderr: "" };
  const spies = ["stdout", "stderr"].map((name) =>
    vi.spyOn(process[name], "write").mockImplementation((text) => {
      printed[name] += text;
      return true;
    }),
  );
  try {
    const code = await testCommand({ file, json: true, ...options });
    return { code, ...printed, ...(options.json !== false && JSON.parse(printed.stdout)) };
  } catch (error) {
    if (error instanceof WorkflowError) return { problems: error.problems };
    throw error;
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}

/** The same in a new folder. The cases are a file's text, or its data. */
export function runCases(workflow, cases, { files, name = ".", ...options } = {}) {
  const tests = Array.isArray(cases) ? stringify(cases) : cases;
  const dir = scratch({
    ".git/HEAD": "",
    "WORKFLOW.yaml": workflow,
    "skills/careful.md": "Judge it.",
    ...(tests !== null && { "WORKFLOW.test.yaml": tests }),
    ...files,
  });
  return runTests(join(dir, name), options);
}

/** A workflow with one of everything that a case can speak of. */
export const WORKFLOW = `tracker: { kind: local, excluded_labels: [wontfix] }
vars: { environment: staging }
landing: { merge: manual }
budget: { max_tokens: 1000, max_cost_usd: 5 }
agents: { worker: { kind: claude }, reviewer: { kind: claude } }
hooks:
  - { event: turn_end, command: touch "$OUT/hook" }
  - { event: before_run, when: "'gated' in issue.labels", command: touch "$OUT/gate" }
steps:
  - fix: { prompt: "Fix {{ issue.title }}" }
  - test: { run: touch "$OUT/test", on_reject: fix }
  - review: { skill: careful, on_reject: fix }
  - deploy:
      when: environment == 'production'
      skip-if: { file-exists: deployed.flag }
      approve: true
      run: touch "$OUT/deploy"
`;

export const FULL_CASE = `- name: a failing test goes back to the agent
  issue: { title: Fix the parser, labels: [bug] }
  vars: { environment: staging }
  files: { deployed.flag: "" }
  given:
    fix: { reply: Fixed it. }
    test: [{ exit: 1, output: 2 failed }, { exit: 0 }]
    review: { decision: accept }
  then:
    - { check_failed: "lint: unused import" }
    - { review: Please rename it. }
  expect:
    status: succeeded
    path: [fix, test, fix, test, review, fix, test, review, fix, test, review]
    skipped: [deploy]
    prompts: { fix: { contains: Please rename it. } }
    agents: { fix: worker }
    hooks: [turn_end]
`;
