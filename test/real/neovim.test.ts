import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, project, ROOT } from "../support/project.ts";

const [, SETUP] = /^```lua title=init\.lua\n(.*?)^```/ms.exec(readFileSync(join(ROOT, "docs/editors.md"), "utf8"));

const WORKFLOW = `---
tracker: { kind: local }
steps:
  - fix:
      agent: writer
      prompt: |
        🙂🙂 é {{ issue.titel }}
        🙂🙂 é {{ issue.labels }}
---
`;

test.each([
  ["plain line ends", WORKFLOW],
  ["CRLF and a byte order mark", `\ufeff${WORKFLOW.replaceAll("\n", "\r\n")}`],
])("Neovim, set up as the manual says, gets every feature in a file with %s", async (_saved, text) => {
  const agents = '[worker]\nkind = "claude"\n\n[writer]\nkind = "claude"\n';
  const where = project({ "WORKFLOW.md": text, "agents.toml": agents, "init.lua": SETUP }, { cli: ["nvim"] });
  symlinkSync(CLI, join(where.home, "rostrum"));
  where.env.PATH = `${where.home}:${where.env.PATH}`;
  where.env.USER_SCRIPT = join(ROOT, "test/support/neovim-user.lua");

  const neovim = where.start("--headless", "-n", "-u", "init.lua", "-c", "lua dofile(vim.env.USER_SCRIPT)");
  const { code, stderr } = await neovim.ended;
  expect(code, stderr).toBe(0);
  expect(JSON.parse(where.trace("seen.json")), stderr).toEqual({
    message: "unknown variable `issue.titel`; did you mean `issue.title`?",
    underlined: "issue.titel",
    fixed: "        🙂🙂 é {{ issue.title }}",
    completed: "        🙂🙂 é {{ issue.description }}",
    hover: expect.stringContaining("The issue's title."),
    defined: "[writer]",
  });
});
