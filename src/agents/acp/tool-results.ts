import type { ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import * as z from "zod";
import type { ToolCallResult } from "../session.ts";

/** The protocol leaves the shape of `rawOutput` to the agent. This is opencode's. */
const rawOutput = z
  .object({ output: z.string().optional(), metadata: z.object({ exit: z.int().nullish() }).optional() })
  .catch({});

export function outputOf(content: readonly ToolCallContent[]): string {
  const parts = content.map((part) => {
    if (part.type !== "content") return `[${part.type}]`;
    return part.content.type === "text" ? part.content.text : `[${part.content.type}]`;
  });
  return parts.join("\n");
}

/** A command that exits with an error is `completed` all the same, so its status decides. */
export function resultOf(last: ToolCallUpdate, shown: string): ToolCallResult {
  const { output = "", metadata } = rawOutput.parse(last.rawOutput);
  const exitCode = metadata?.exit ?? null;
  return { output: shown || output, exitCode, failed: last.status === "failed" || (exitCode ?? 0) !== 0 };
}
