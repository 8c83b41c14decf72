#!/usr/bin/env node
// A stand-in for a coding agent: a prompt on stdin, edits in the current folder, a reply on stdout.
// It is no model. It knows one fix for each of three functions, and makes a test of the example.
// It resolves a conflict in the changelog by keeping both sides.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";

const prompt = await text(process.stdin);
const sentBack = prompt.includes("Your last try failed");

const CONFLICT_MARKER = /^(<{7}|\|{7}|={7}|>{7}).*\n/gm;
const changelog = readFileSync("CHANGELOG.md", "utf8");
if (changelog.match(CONFLICT_MARKER)) {
  writeFileSync("CHANGELOG.md", changelog.replace(CONFLICT_MARKER, ""));
  console.log("I resolved the conflict in CHANGELOG.md, and kept both entries.");
  process.exit(0);
}

const FIXES = {
  slug: '(title.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-")',
  countWords: "text.split(/\\s+/).filter(Boolean).length",
  // The first try is one character too long, to show `verify` sending work back.
  truncate: `text.length <= width ? text : text.slice(0, ${sentBack ? "width - 1" : "width"}) + "…"`,
};

// The example becomes code, so only plain strings and numbers are taken.
const [, name, args, expected] = /`(\w+)\(("[\w ,!]*"(?:, \d+)?)\)` should give `("[\w …-]*"|\d+)`/.exec(prompt) ?? [];
if (!Object.hasOwn(FIXES, name)) {
  console.error("This script knows only the demo's issues. For your own, name a real agent in agents.toml.");
  process.exit(1);
}

const body = new RegExp(`(?<=function ${name}\\(.*\\n  return ).*(?=;)`);
writeFileSync("src/text.js", readFileSync("src/text.js", "utf8").replace(body, FIXES[name]));
writeFileSync(
  `test/${name}.test.js`,
  `import assert from "node:assert/strict";
import { test } from "node:test";
import { ${name} } from "../src/text.js";

test("${name} gives what the issue asks for", () => assert.equal(${name}(${args}), ${expected}));
`,
);
if (prompt.includes("Note it in CHANGELOG.md")) appendFileSync("CHANGELOG.md", `- Fixed ${name}.\n`);
console.log(`I changed ${name} in src/text.js and added test/${name}.test.js.`);
