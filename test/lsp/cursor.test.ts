import fc from "fast-check";
import { expect, test } from "vitest";
import { type Cursor, cursorAt } from "../../src/lsp/cursor.ts";

/** `‸` marks the cursor. */
function at(extension: string, marked: string): Cursor {
  const file = { path: `WORKFLOW.${extension}`, text: marked.replace("‸", "") };
  return cursorAt({ file, offset: marked.indexOf("‸"), kind: "workflow" });
}

function shown({ in: where, path, span, mayBeKey }: Cursor): string {
  const text = span.file.text.slice(span.offset, span.offset + span.length);
  return `${where}${mayBeKey ? " or key" : ""} ${path.join(".")} <${text}>`;
}

const YAML_CASES = [
  ["tracker:\n  ki‸nd: local", "key tracker.kind <kind>"],
  ["tracker:\n  kind: lo‸cal", "value tracker.kind <local>"],
  ["tracker:\n  kind: ‸\nverify: x", "value tracker.kind <>"],
  ["tracker:\n  ki‸", "value or key tracker <ki>"],
  ["tracker:\n  ki‸\n  comments: true", "key tracker.ki <ki>"],
  ["tracker:\n  kind: local\n  ‸\nverify: x", "key tracker. <>"],
  ["tracker:\n  kind: local\n‸\nverify: x", "key  <>"],
  ["tracker: { kind: local, co‸", "key tracker.co <co>"],
  ["landing:\n  react_to: [checks, ‸\nverify: x", "value or key landing.react_to.1 <>"],
  ['steps:\n  - a:\n      when: "issue.‸\n      run: "x"', "value steps.0.a.when <issue.>"],
  ["steps:\n  - a: { run: 'echo {{ is‸", "value steps.0.a.run <echo {{ is>"],
  ["prompt: |\n  😀 one\n  {{ is‸\nverify: x", "value prompt <  😀 one\n  {{ is>"],
  ["prompt: |\n  one\n  ‸\nverify: x", "value prompt <  one\n  >"],
  ["prompt: |\n  one\n‸\nverify: x", "key  <>"],
  ["verify: a: b\ntracker:\n  kind: ‸", "value tracker.kind <>"],
  ["verify: x # a no‸te", "nothing  <>"],
];

test.each(YAML_CASES)("YAML and front matter: %j", (text, expected) => {
  expect(shown(at("yaml", text))).toBe(expected);
  expect(shown(at("md", `---\n${text}\n---\nDo it: now.\n`))).toBe(expected);
  expect(shown(at("md", `---\n${text}\n\nNever closed: {{ it }}.\n`))).toBe(expected);
});

test.each([
  ['[meta.tracker]\nki‸nd = "local"', "key tracker.kind <kind>"],
  ["[meta.tracker]\nki‸\ncomments = true", "key tracker.ki <ki>"],
  ["[meta.tracker]\n‸\n[meta.budget]", "key tracker. <>"],
  ["[meta.tracker]\nkind = ‸\ncomments = true", "value tracker.kind <>"],
  ["[meta.tracker]\nkind = li‸", "value tracker.kind <li>"],
  ['[meta.tracker]\nkind = "li‸\ncomments = true', "value tracker.kind <li>"],
  ["[meta.tra‸", "key tra <tra>"],
  ["[[meta.‸", "key  <>"],
  ["[meta]\ntracker = { kind = 'local', co‸", "key tracker.co <co>"],
  ['[meta]\nlanding.react_to = [\n  "checks",\n  "‸\n', "value landing.react_to.1 <>"],
  ['[[meta.steps]]\nname = "a"\n[[meta.steps]]\nwhen = "is‸"', "value steps.1.when <is>"],
  ['prompt = """\none\n{{ is‸\n"""', "value prompt <\none\n{{ is\n>"],
  ['prompt = """\n{{ is‸\n[meta]', "value prompt <\n{{ is>"],
  ["[meta]\nverify =\nengine = oops\n[meta.tracker]\nkind = ‸\nhalf", "value tracker.kind <>"],
  ["[meta] # a no‸te", "nothing  <>"],
])("TOML: %j", (text, expected) => {
  expect(shown(at("toml", text))).toBe(expected);
});

test("a Markdown file's body starts after the front matter, if there is any", () => {
  expect(shown(at("md", "---\nverify: x\n---\n\nHi ‸"))).toBe("body  <\nHi >");
  expect(shown(at("md", "‸Hi"))).toBe("body  <Hi>");
  expect(shown(at("md", "---\nverify: x\n--‸-\nHi"))).toBe("nothing  <>");
});

test("the settings are read around what is being typed", () => {
  const settings = { vars: { a: 1 }, verify: "x {{ " };
  expect(at("yaml", 'verify: "x {{ ‸\nvars: { a: 1 }').settings).toEqual(settings);
  expect(at("toml", '[meta]\nverify = "x {{ ‸\nvars.a = 1').settings).toEqual(settings);
  expect(at("md", "---\nvars: { a: 1 }\n---\n‸").settings).toEqual({ vars: { a: 1 } });
});

test("in any text, the span holds the cursor", () => {
  const piece = fc.constantFrom(...'a b: = - \n \n " \' """ [ ] { } , . | # * & \\ --- 😀'.split(" "), " ", "  ");
  const text = fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join(""));
  const holdsCursor = (extension: string, before: string, after: string): void => {
    const { span } = at(extension, `${before}‸${after}`);
    expect(span.offset).toBeLessThanOrEqual(before.length);
    expect(span.offset + span.length).toBeGreaterThanOrEqual(before.length);
  };
  fc.assert(fc.property(fc.constantFrom("md", "yaml", "toml"), text, text, holdsCursor), { seed: 1, numRuns: 300 });
});
