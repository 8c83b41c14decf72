import { expect, test } from "vitest";
import { NEVER, NOTE_TOOL, rigOf } from "../agents/rig.ts";
import { realAgents } from "../support/real-agents.ts";

const FAILING = `printf '\\033[31mred\\033[0m\\n'\n  echo "it's $((1 + 1)) \\\\ \`echo é\`!" >&2\nexit 3 # ${"long ".repeat(200)}end`;

test.each(["codex", "claude", "acp"])("the real %s gives each call whole, and its result", async (kind) => {
  const { open, script, events } = await rigOf(realAgents, kind);
  const note = { tool: "take_note", input: { text: 'a "b"\nc' } };
  script({ shell: FAILING }, { shell: "echo fine" }, { shell: "seq 1 40000" }, note, { reply: "Done." });
  await (await open({ tools: [NOTE_TOOL] })).turn("Work", NEVER);
  expect(events("tool")).toMatchObject([
    { command: FAILING },
    { command: "echo fine" },
    { command: "seq 1 40000" },
    { name: "take_note", input: 'text:\na "b"\nc' },
  ]);
  // Only Codex gives all of a long output. On a busy machine opencode may miss the very end. The others say what they left out.
  const long = { codex: /^1\n.*\n40000$/s, claude: /^1\n.*bytes left out …]$/s, acp: /truncated.*\n\d+$/s }[kind];
  expect(events("tool_result").map((result) => ({ ...result, output: result.output.trimEnd() }))).toMatchObject([
    { failed: true, exitCode: 3, output: "\x1b[31mred\x1b[0m\nit's 2 \\ é!" },
    { failed: false, exitCode: 0, output: "fine" },
    { failed: false, exitCode: 0, output: expect.stringMatching(long) },
    { failed: true, exitCode: null, output: expect.stringContaining("no tool take_note") },
  ]);
  expect(events("tool_result").map(({ id }) => id)).toEqual(events("tool").map(({ id }) => id));
});
