import fc from "fast-check";
import { expect, test } from "vitest";
import { editorIn } from "../support/editor-project.ts";
import { example, examplePaths } from "../support/examples.ts";
import { seeded } from "../support/git-scenario.ts";

const FILES = examplePaths(/(WORKFLOW\.[\w.]+|agents\.toml|skills\/.*\.md)$/);
const ALL = Object.fromEntries(
  [...new Set(FILES.map((path) => path.split("/")[0]))].flatMap((folder) =>
    Object.entries(example(folder)).map(([name, text]) => [`${folder}/${name}`, text]),
  ),
);

const PIECES = [
  ...["{{", "}}", "{%", "%}", "{% if ", "{% for a in ", "{{ issue.", " | ", "steps.", "when: ", "---\n", "[meta]\n"],
  ...[
    "[",
    "]",
    "{",
    "}",
    "(",
    '"',
    "'",
    '"""',
    "\\",
    "#",
    ": ",
    "- ",
    "= ",
    ",",
    ".",
    "&a ",
    "*a",
    "<<: ",
    "? ",
    "!",
    "|\n",
  ],
  ...[
    "\n",
    "\r",
    "\r\n",
    "\t",
    "  ",
    "\0",
    "\ufeff",
    "\ud83d",
    "\ude42",
    "🙂",
    "\u2028",
    "__proto__",
    "constructor",
    "null",
  ],
];

const place = fc.noBias(fc.nat(1000)).map((thousandths) => thousandths / 1000);
const mutation = fc.record({
  at: place,
  remove: fc.constantFrom(0, 0, 0, 1, 3, 20, Number.POSITIVE_INFINITY),
  insert: fc.constantFrom("", ...PIECES),
});

const OUTSIDE = [
  { line: 2 ** 31 - 1, character: 0 },
  { line: 0, character: 2 ** 31 - 1 },
];

/** Asks everything at these positions. The client throws if the server answers with an error, logs one or exits. */
async function askAll(editor, name, positions) {
  for (const position of positions) {
    for (const method of ["hover", "definition"]) await editor.ask(method, name, { position });
    for (const { textEdit } of (await editor.ask("completion", name, { position })) ?? []) {
      expect(textEdit.range.end.line).toBe(textEdit.range.start.line);
    }
    await editor.ask("codeAction", name, { range: { start: position, end: position }, context: { diagnostics: [] } });
  }
  expect(editor.heard.splice(0)).toEqual([]);
}

test("no change to an example, and no request, makes the server exit or fail", async () => {
  const editor = await editorIn(ALL);
  const mutations = fc.array(mutation, { minLength: 1, maxLength: 4 });
  const survives = async (name, changes, anywhere) => {
    let text = ALL[name];
    const offsets = [Math.round(anywhere * text.length)];
    await editor.type(name, text);
    for (const { at, remove, insert } of changes) {
      const start = Math.round(at * text.length);
      text = text.slice(0, start) + insert + text.slice(start + remove);
      offsets.push(start + insert.length);
    }
    try {
      await editor.type(name, text);
      await askAll(editor, name, [...offsets.map((offset) => editor.document(name).positionAt(offset)), ...OUTSIDE]);
    } finally {
      await editor.type(name, ALL[name]);
      editor.close(name);
    }
  };
  await fc.assert(fc.asyncProperty(fc.constantFrom(...FILES), mutations, place, survives), seeded(1, 200));
  expect(editor.server.stderr).toBe("");
});

const DEEP = 5000;
const EXTREMES = {
  "nested lists": `steps: ${"[".repeat(DEEP)}`,
  "closed nested lists": `vars = ${"[".repeat(DEEP)}${"]".repeat(DEEP)}`,
  "nested maps": `vars: ${"{a: ".repeat(DEEP)}${"}".repeat(DEEP)}`,
  "nested inline tables": `a = ${"{a = ".repeat(DEEP)}1${"}".repeat(DEEP)}`,
  "a nested condition": `steps: [{ run: ls, when: "${"(".repeat(2000)}" }]`,
  "nested items": `steps:\n${"- ".repeat(DEEP)}a`,
  "a long dotted key": `[meta.vars${".a".repeat(DEEP)}]`,
  "nested tags": "{% if true %}".repeat(DEEP) + "{% endif %}".repeat(DEEP),
  "nested brackets in an output": `{{ ${"issue[".repeat(DEEP)}0${"]".repeat(DEEP)} }}`,
  "nested commands": `verify: echo ${"$(".repeat(DEEP)}{{ task_id }}${")".repeat(DEEP)}`,
  "many mistakes": "{{ issue.titel }}\n".repeat(DEEP),
  "open braces": "{{ ".repeat(DEEP),
  "blank lines": "\n".repeat(100_000),
  "one long word": "a".repeat(1024 * 1024),
  "text past the limit": "a: b\n".repeat(1024 * 1024),
};

test.each(Object.keys(EXTREMES))("the server outlasts %s in each kind of file", async (what) => {
  const editor = await editorIn(ALL);
  const text = EXTREMES[what];
  const names = FILES.filter((name) => /^(steps\/|(minimal|conditions)\/WORKFLOW\.(md|toml))/.test(name));
  for (const name of names) {
    await editor.type(name, text);
    await askAll(editor, name, [editor.document(name).positionAt(text.length >> 1)]);
    expect(await editor.type(name, ALL[name])).toEqual([]);
  }
});
