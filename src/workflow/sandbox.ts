import type { SandboxSettings } from "../sandbox/sandbox.ts";
import { sandboxSchema } from "./schema.ts";
import type { WorkflowDocument } from "./workflow-document.ts";

export function readSandbox(document: WorkflowDocument): SandboxSettings | null {
  const written = document.get("sandbox");
  if (!document.has("sandbox") || written === false) return null;
  return {
    ...document.reader.section(sandboxSchema, written === true ? {} : written, ["sandbox"], "error"),
    named: [],
  };
}
