import { normalizeIssue } from "../../src/model/issue.ts";
import { buildScope, describeScope, shapeOf } from "../../src/template/scope.ts";

export const VARS = { env: "prod", force: false, tool: "echo", team: [{ name: "web", lead: { login: "a" } }] };

export function shapeFor({ payload = {}, ...overrides } = {}) {
  const shapes = Object.fromEntries(Object.entries(payload).map(([name, sample]) => [name, shapeOf(sample)]));
  return describeScope({
    hasIssue: true,
    vars: VARS,
    steps: new Map([
      ["fix", 0],
      ["deploy", 1],
    ]),
    stepsRun: 1,
    payload: shapes,
    ...overrides,
  });
}

export function issueWith(fields = {}) {
  return normalizeIssue({
    id: "1",
    identifier: "R-1",
    title: "Fix bug",
    state: "Todo",
    labels: ["bug", "ui"],
    ...fields,
  });
}

export function scopeFor(overrides = {}) {
  return buildScope({
    issue: issueWith(),
    stepName: "review",
    workspacePath: "/work space",
    workflowDir: "/flow dir",
    batchId: null,
    engine: "react",
    attempt: { number: 1, priorFailureReason: null },
    phase: "execute",
    feedback: null,
    vars: VARS,
    steps: { fix: { status: "succeeded", output: "done" } },
    ...overrides,
  });
}

export function thrownBy(work) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error("nothing was thrown");
}

/** The text that each problem points at. */
export function blamed(source, problems) {
  return problems.map(({ offset, length }) => source.slice(offset, offset + length));
}
