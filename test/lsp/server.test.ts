import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { editorIn } from "../support/editor-project.ts";

const STEPS = "tracker: { kind: local }\nsteps:\n  - fix: { prompt: Fix it }\n  - review: { skill: careful }\n";
const AGENTS = '[reviewer]\nkind = "command"\ncommand = "true"\n';
const TEAM = { "WORKFLOW.yaml": STEPS, "agents.toml": AGENTS, "skills/careful.md": "Look at {{ issue.title }}." };

const codes = (diagnostics) => diagnostics.map(({ code }) => code);
const at = (line, character) => ({ line, character });

test("the diagnostics are check's problems, and the server ends as the protocol says", async () => {
  const text = "---\ntracker: { kind: local }\npoling: {}\n---\n{{ issue.titel }}\n";
  const editor = await editorIn({ "WORKFLOW.md": text }, { args: ["--stdio"] });
  const { problems } = await editor.where.json("check");
  expect(problems).toHaveLength(2);
  expect(await editor.type("WORKFLOW.md", text)).toEqual(
    problems.map(({ line, column, length, severity, code, message }) => ({
      range: { start: at(line - 1, column - 1), end: at(line - 1, column - 1 + length) },
      severity: severity === "error" ? 1 : 2,
      source: "rostrum",
      code,
      message,
    })),
  );
  await editor.request("shutdown");
  editor.notify("exit");
  expect(await editor.server.ended).toMatchObject({ code: 0, stderr: "" });
});

test("positions are the editor's own after an emoji, CRLF, CR and a byte order mark", async () => {
  const editor = await editorIn({});
  const line = "🙂 é {{ issue.titel }} 🙂 {{ issue.title }}";
  for (const before of ["", "\ufeff", "one\r\ntwo\r\n", "\ufeffone\r\n", "one\rtwo\r"]) {
    const [{ range }] = await editor.type("WORKFLOW.md", `${before}${line}\r\n`);
    const document = editor.document("WORKFLOW.md");
    expect(document.getText(range)).toBe("issue.titel");

    const position = document.positionAt(document.getText().lastIndexOf("title"));
    const hover = await editor.ask("hover", "WORKFLOW.md", { position });
    expect(document.getText(hover.range)).toMatch(/^(issue\.)?title$/);
    const items = await editor.ask("completion", "WORKFLOW.md", { position });
    expect(items.find(({ label }) => label === "labels").textEdit.range.start).toEqual(position);

    const [{ edit }] = await editor.ask("codeAction", "WORKFLOW.md", { range, context: { diagnostics: [] } });
    const [change] = edit.changes[editor.uri("WORKFLOW.md")];
    expect(await editor.change("WORKFLOW.md", change.range, change.newText)).toEqual([]);
  }
});

test("an edit to one file refreshes the others, which need be neither open nor saved", async () => {
  const editor = await editorIn({ "WORKFLOW.yaml": STEPS, "agents.toml": AGENTS });
  await editor.type("agents.toml", AGENTS);
  expect(codes(editor.diagnostics("WORKFLOW.yaml"))).toEqual(["unknown_skill"]);

  expect(codes(await editor.type("skills/careful/SKILL.md", "For {{ team }}."))).toEqual(["template_render_error"]);
  expect(editor.diagnostics("WORKFLOW.yaml")).toEqual([]);
  await editor.type("WORKFLOW.yaml", `${STEPS}vars: { team: core }\n`);
  expect(editor.diagnostics("skills/careful/SKILL.md")).toEqual([]);

  await editor.type("agents.toml", AGENTS.replace("reviewer", "other"));
  expect(codes(editor.diagnostics("WORKFLOW.yaml"))).toEqual(["unknown_agent"]);
  editor.close("agents.toml");
  await expect.poll(() => editor.diagnostics("WORKFLOW.yaml")).toEqual([]);

  editor.close("skills/careful/SKILL.md");
  await expect.poll(() => codes(editor.diagnostics("WORKFLOW.yaml"))).toEqual(["unknown_skill"]);
  editor.close("WORKFLOW.yaml");
  await expect.poll(() => editor.diagnostics("WORKFLOW.yaml")).toEqual([]);
});

test("a test file is checked against the workflow as it is typed", async () => {
  const tests = "- name: it is fixed\n  expect: { path: [fix, review] }\n";
  const editor = await editorIn({ ...TEAM, "WORKFLOW.test.yaml": tests });
  expect(await editor.type("WORKFLOW.test.yaml", tests)).toEqual([]);
  await editor.type("WORKFLOW.yaml", STEPS.replace("fix:", "mend:"));
  const [{ range }] = editor.diagnostics("WORKFLOW.test.yaml");
  expect(editor.document("WORKFLOW.test.yaml").getText(range)).toBe("fix");
});

test("a change on disk is seen when the editor tells of it, or saves", async () => {
  const capabilities = { workspace: { didChangeWatchedFiles: { dynamicRegistration: true } } };
  const editor = await editorIn(TEAM, { capabilities });
  expect(await editor.type("WORKFLOW.yaml", STEPS)).toEqual([]);
  expect(editor.heard).toMatchObject([{ params: { registrations: [{ method: "workspace/didChangeWatchedFiles" }] } }]);

  editor.where.write({ "skills/careful.md": "{{ nothing }}" });
  editor.notify("workspace/didChangeWatchedFiles", { changes: [{ uri: editor.uri("skills/careful.md"), type: 2 }] });
  await expect.poll(() => codes(editor.diagnostics("skills/careful.md"))).toEqual(["template_render_error"]);

  rmSync(join(editor.where.dir, "skills"), { recursive: true });
  editor.notify("textDocument/didSave", { textDocument: { uri: editor.uri("WORKFLOW.yaml") } });
  await expect.poll(() => codes(editor.diagnostics("WORKFLOW.yaml"))).toEqual(["unknown_skill"]);
  expect(editor.diagnostics("skills/careful.md")).toEqual([]);
});

test("definitions lead to other files, and completion goes on while the text does not parse", async () => {
  const editor = await editorIn(TEAM);
  await editor.type("WORKFLOW.yaml", STEPS);
  expect(await editor.ask("definition", "WORKFLOW.yaml", { position: at(3, 24) })).toMatchObject({
    uri: editor.uri("skills/careful.md"),
  });
  const broken = await editor.type("WORKFLOW.yaml", `${STEPS}  - last: { run: ls, on_reject: `);
  expect(codes(broken)).toEqual(["workflow_parse_error"]);
  const items = await editor.ask("completion", "WORKFLOW.yaml", { position: at(4, 99) });
  expect(items.map(({ label }) => label)).toContain("fix");
});

test("`--var` and `-f` are taken, and other files are left alone", async () => {
  const editor = await editorIn({}, { args: ["--var", "team=core", "-f", "plain.md"] });
  for (const name of ["README.md", "untitled:Untitled-1", "file://elsewhere/WORKFLOW.md"]) {
    editor.put(name, "{{ issue.titel }}");
    expect(await editor.ask("completion", name, { position: at(0, 9) })).toBeNull();
  }
  expect(await editor.type("plain.md", "{{ team }} {{ taem }}")).toMatchObject([{ range: { start: at(0, 14) } }]);
  expect(editor.diagnostics("README.md")).toEqual([]);
});

test("unsaved text is refused as the saved file would be", async () => {
  const editor = await editorIn({});
  for (const text of ["é".repeat(512 * 1024 + 1), "a\0b"]) {
    editor.where.write({ "WORKFLOW.md": text });
    const { problems } = await editor.where.json("check");
    expect(await editor.type("WORKFLOW.md", text)).toMatchObject([{ message: problems[0].message }]);
    expect(await editor.ask("hover", "WORKFLOW.md", { position: at(0, 0) })).toBeNull();
  }
  expect(editor.heard).toEqual([]);
});
