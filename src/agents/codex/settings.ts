import * as z from "zod";
import { isMap, type JsonObject } from "../../model/json.ts";
import { MAX_TIMER_MS } from "../../model/limits.ts";
import type { KeyPath } from "../../model/problem.ts";
import { HOUR_MS } from "../../model/time.ts";

const passedOn = z.union([z.string().min(1), z.record(z.string(), z.json())], { error: "must be a name or a map" });
const timeout = z.int().positive().max(MAX_TIMER_MS);

/** Symphony's `codex:` block. Codex owns the values of the policies, so they are passed on and not listed here. */
export const codexBlockSchema = z.strictObject({
  command: z
    .string()
    .trim()
    .min(1)
    .default("codex app-server")
    .describe("Starts Codex's app-server, under `bash -lc` in the workspace."),
  approval_policy: passedOn
    .optional()
    .describe("When Codex asks for approval. By default it never asks and stays inside its sandbox."),
  thread_sandbox: z
    .string()
    .min(1)
    .default("workspace-write")
    .describe("`read-only`, `workspace-write` or `danger-full-access`."),
  turn_sandbox_policy: passedOn
    .optional()
    .describe("A Codex sandbox policy for each turn, or the name of one. By default it follows `thread_sandbox`."),
  turn_timeout_ms: timeout.default(HOUR_MS).describe("How long Codex may say nothing at all during a turn."),
  read_timeout_ms: timeout
    .optional()
    .describe("How long Codex may take to answer a request. By default 5000, and 60000 to start or resume a thread."),
  stall_timeout_ms: z
    .int()
    .max(MAX_TIMER_MS)
    .default(300_000)
    .describe("How long a turn may make no progress. Zero or less turns the check off."),
});

export type CodexBlock = z.output<typeof codexBlockSchema>;

/** What Codex may do, in the terms of its protocol. */
export interface CodexPolicy {
  readonly approval: string | JsonObject;
  readonly threadSandbox: string;
  readonly turnSandbox: JsonObject;
}

const REJECTABLE = ["sandbox_approval", "rules", "mcp_elicitations"];

export function codexPolicy(block: CodexBlock, own: { sandbox?: string; network?: boolean }): CodexPolicy {
  const chosen = own.sandbox ?? block.turn_sandbox_policy ?? block.thread_sandbox;
  const named =
    typeof chosen === "string" ? { type: chosen.replace(/[-_](\w)/g, (_, c: string) => c.toUpperCase()) } : chosen;
  return {
    approval: approvalOf(block.approval_policy),
    threadSandbox: own.sandbox ?? block.thread_sandbox,
    turnSandbox: own.network === undefined ? named : withNetwork(named, own.network),
  };
}

/** What the user has forbidden Codex. In Rostrum's sandbox Codex's own is off, so Rostrum's must forbid the same. */
export function codexLimits(agent: { policy: CodexPolicy; allowedTools: readonly string[] | null }): {
  readOnly: boolean;
  offline: boolean;
} {
  const { type, networkAccess } = agent.policy.turnSandbox;
  return {
    readOnly: type === "readOnly" || agent.allowedTools?.includes("edit") === false,
    offline: networkAccess === false || networkAccess === "restricted",
  };
}

/** Only a sandbox can close the network, so an agent that must not use it gets one. */
function withNetwork(sandbox: JsonObject, networkAccess: boolean): JsonObject {
  if (sandbox.type === "workspaceWrite" || sandbox.type === "readOnly") return { ...sandbox, networkAccess };
  return networkAccess ? sandbox : { type: "workspaceWrite", networkAccess };
}

function approvalOf(policy: CodexBlock["approval_policy"]): string | JsonObject {
  if (policy === undefined || policy === "reject") return asking(() => false);
  if (policy === "on-failure") return "on-request";
  if (typeof policy === "string" || !("reject" in policy)) return policy;
  const { reject } = policy;
  return asking((kind) => isMap(reject) && reject[kind] !== true);
}

/** `granular` has the opposite sense to `reject`: it lists what Codex may ask about. */
function asking(mayAsk: (kind: string) => boolean): JsonObject {
  return { granular: Object.fromEntries(REJECTABLE.map((kind) => [kind, mayAsk(kind)])) };
}

/** Each `path` starts inside the block. */
export function codexBlockWarnings({ approval_policy: policy }: CodexBlock): { path: KeyPath; message: string }[] {
  const name = typeof policy === "object" && "reject" in policy ? "reject" : policy;
  if (name !== "reject" && name !== "on-failure") return [];
  const sent = approvalOf(policy);
  const shown = typeof sent === "string" ? sent : JSON.stringify(sent);
  const message = `Codex no longer takes the approval policy \`${name}\`, so it gets \`${shown}\`; write that instead`;
  return [{ path: ["approval_policy"], message }];
}
