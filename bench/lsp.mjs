// How soon an edit to a large workflow has its diagnostics, as an editor on `rostrum lsp` sees it.
import { spawn } from "node:child_process";
import { CLI, inTempFolder, median } from "./support/measure.mjs";
import { testSupport } from "./support/test-support.mjs";
import { workflowOfSize } from "./workflow.mjs";

const EDITS = 41;

export default function lsp() {
  return inTempFolder(async (cwd, env) => {
    const { connectEditor } = await testSupport("editor");
    const server = spawn(process.execPath, [CLI, "lsp"], { cwd, env });
    const editor = await connectEditor(server, cwd);
    await editor.type("WORKFLOW.md", `${workflowOfSize(20)}{{ issue.title }}\n`);
    const line = editor.document("WORKFLOW.md").lineCount - 2;
    const range = { start: { line, character: 0 }, end: { line: line + 1, character: 0 } };
    const times = [];
    for (let edit = 0; edit < EDITS; edit++) {
      const began = performance.now();
      const diagnostics = await editor.change("WORKFLOW.md", range, `{{ issue.title${edit} }}\n`);
      times.push(performance.now() - began);
      if (!diagnostics.at(-1)?.message.includes(`title${edit}\``))
        throw new Error("an edit's mistake was not reported");
    }
    server.stdin.end();
    return [
      {
        what: "an edit of a 20 KB workflow, to its diagnostics",
        value: median(times),
        unit: "ms",
        target: { atMost: 50 },
      },
      { what: "the slowest of them", value: Math.max(...times), unit: "ms" },
    ];
  });
}
