// Builds dist/: the command, the library and its types. `--code-only` builds just the JavaScript.
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "rolldown";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const codeOnly = process.argv.includes("--code-only");

/** Every start needs these, and one file loads much faster than their hundreds. The rest load on demand. */
const INLINED = [
  "commander",
  "eslint-visitor-keys",
  "fastest-levenshtein",
  "liquidjs",
  "smol-toml",
  "toml-eslint-parser",
  "sorted-btree",
  "unbash",
  "yaml",
  "zod",
];

function tool(name, ...args) {
  execFileSync(join("node_modules", ".bin", name), args, { stdio: "inherit" });
}

function licenceOf(name) {
  const dir = join("node_modules", name);
  const file = readdirSync(dir).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name}\n\n${readFileSync(join(dir, file), "utf8")}`;
}

if (!codeOnly) rmSync("dist", { recursive: true, force: true });

function bundle(input, output) {
  return build({
    input,
    platform: "node",
    // The same source as ES modules. Its build for Node cannot be pruned, and reads `process.env` for every token.
    resolve: { alias: { yaml: resolve("node_modules/yaml/browser/index.js") } },
    external: (id, _importer, resolved) =>
      !resolved && /^[@a-z]/.test(id) && !id.startsWith("src/") && !INLINED.includes(id.split("/")[0]),
    output: { dir: "dist", ...output },
  });
}

function declareModules(dir, type) {
  writeFileSync(join(dir, "package.json"), JSON.stringify({ type }));
}

await bundle(
  { index: "src/index.ts", sweep: "src/process/sweep.ts", summaries: "src/store/summaries.ts" },
  { entryFileNames: "[name].mjs", chunkFileNames: "[name]-[hash].mjs" },
);

// The command is CommonJS, which spares each start Node's loader of ES modules.
await bundle({ cli: "src/cli/launch.ts" }, { format: "cjs", strict: true, banner: "#!/usr/bin/env node" });
declareModules("dist", "commonjs");

// The command's own chunks, in the form that src/cli/launch.ts loads.
const { output: chunks } = await bundle(
  { main: "src/cli/main.ts" },
  {
    format: "cjs",
    strict: true,
    dynamicImportInCjs: false,
    entryFileNames: "cli-[name].cjs",
    chunkFileNames: "cli-[name]-[hash].cjs",
    // Names are kept, so that a stack trace can still be read.
    minify: { compress: true, mangle: false, codegen: { removeWhitespace: true, asciiOnly: true } },
  },
);
for (const { fileName, code } of chunks) {
  const source = `(function (exports, require, module, __filename) {${code}\n})`;
  // V8 compiles a function at its first call, and saves only what it has compiled.
  setFlagsFromString("--no-lazy");
  const script = new Script(source, { filename: fileName });
  setFlagsFromString("--lazy");
  writeFileSync(join("dist", fileName), source);
  writeFileSync(join("dist", `${fileName}.v8`), script.createCachedData());
}
chmodSync("dist/cli.js", 0o755);
const typicalStart = ["dist/cli.js", "check", "scripts/typical-workflow.md"];
// Code that was saved under the builder's own options would be refused under any others.
execFileSync(process.execPath, ["--require", "./scripts/save-used-code.cjs", ...typicalStart], {
  env: { ...process.env, NODE_OPTIONS: "" },
});

if (!codeOnly) {
  await import("./build-web.mjs");
  writeFileSync(
    "dist/THIRD-PARTY-LICENCES.txt",
    [...INLINED, "marked", "preact", "lowlight", "highlight.js", "devlop"].map(licenceOf).join("\n\n"),
  );
  tool("tsc", "--declaration", "--emitDeclarationOnly", "--noCheck");
  declareModules("dist/types", "module");
  await import("./build-schemas.mjs");
}
