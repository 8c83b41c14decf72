// Writes the JSON Schemas for editors into dist/, from the schemas that the code itself uses.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "rolldown";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

// Node 20 cannot import TypeScript, so the module is bundled first.
const dir = mkdtempSync(join(tmpdir(), "rostrum-schemas-"));
try {
  const input = { workflow: here("../src/workflow/json-schema.ts"), test: here("../src/testing/json-schema.ts") };
  await build({ input, platform: "node", output: { dir, entryFileNames: "[name].mjs", chunkFileNames: "[hash].mjs" } });
  const load = (name) => import(pathToFileURL(join(dir, `${name}.mjs`)).href);
  const { agentsJsonSchema, workflowJsonSchema } = await load("workflow");
  writeFileSync(here("../dist/test.schema.json"), JSON.stringify((await load("test")).testFileJsonSchema()));
  writeFileSync(here("../dist/workflow.schema.json"), JSON.stringify(workflowJsonSchema()));
  writeFileSync(here("../dist/agents.schema.json"), JSON.stringify(agentsJsonSchema()));
} finally {
  rmSync(dir, { recursive: true });
}
