// How the cost of checking a file grows with its size, up to the largest that Rostrum reads.
import { spawn, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { countFor, LARGE_FILES } from "./support/large-files.mjs";
import { CLI, inTempFolder, median, timed } from "./support/measure.mjs";
import { testSupport } from "./support/test-support.mjs";
import { workflowOfSize } from "./workflow.mjs";

const MEGABYTE = 1024 * 1024;
const WITHIN_50 = { unit: "×", target: { atMost: 50 } };

/** The median time of a command in a folder that has `file`, and a workflow if that is a test file. */
function timeOf(file, text, { runs = 1, flags = [] } = {}) {
  return inTempFolder((cwd, env) => {
    const isTestFile = file.includes(".test.");
    if (isTestFile) writeFileSync(join(cwd, "WORKFLOW.md"), "Work.");
    writeFileSync(join(cwd, file), text);
    const args = [CLI, isTestFile ? "test" : "check", ...flags];
    const run = () => {
      const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, env, maxBuffer: 512 * MEGABYTE });
      const wasRead = !stdout.includes("cannot read") && !stderr.includes("cannot read");
      if (!wasRead || (status !== 0 && status !== 2))
        throw new Error(`${file} was not checked: ${stderr.slice(0, 500)}`);
    };
    return median(Array.from({ length: runs }, () => timed(run)));
  });
}

function timeToDiagnose(file, text) {
  return inTempFolder(async (cwd, env) => {
    const { connectEditor } = await testSupport("editor");
    writeFileSync(join(cwd, "WORKFLOW.md"), "Work.");
    const server = spawn(process.execPath, [CLI, "lsp"], { cwd, env });
    const editor = await connectEditor(server, cwd);
    const began = performance.now();
    const diagnostics = await editor.type(file, text);
    const took = performance.now() - began;
    server.stdin.end();
    if (diagnostics.length < 1000) throw new Error(`the mistakes of ${file} were not reported`);
    return took;
  });
}

function largest(name) {
  const { file, make } = LARGE_FILES[name];
  return [file, make(countFor(make, MEGABYTE))];
}

export default async function check() {
  const start = await timeOf("WORKFLOW.md", "Work.", { runs: 11 });
  const usual = await timeOf("WORKFLOW.md", workflowOfSize(20), { runs: 11 });
  const rows = [];
  for (const name of ["variables", "mistakes"]) {
    const { file, make } = LARGE_FILES[name];
    const work = async (count) => (await timeOf(file, make(count), { runs: 3 })) - start;
    const value = (await work(48_000)) / (await work(12_000));
    rows.push({ what: `\`check\` on four times the ${name}`, value, unit: "×", target: { atMost: 5 } });
  }
  for (const name of Object.keys(LARGE_FILES)) {
    rows.push({ what: `1 MB of ${name}`, value: (await timeOf(...largest(name))) / usual, ...WITHIN_50 });
  }
  for (const name of ["short mistakes", "mistakes on one line"]) {
    const value = (await timeOf(...largest(name), { flags: ["--json"] })) / usual;
    rows.push({ what: `1 MB of ${name}, with --json`, value, ...WITHIN_50 });
  }
  for (const name of ["mistakes", "cases with mistakes"]) {
    const value = (await timeToDiagnose(...largest(name))) / usual;
    rows.push({ what: `1 MB of ${name}, in an editor`, value, ...WITHIN_50 });
  }
  return rows;
}
