import { connectEditor } from "./editor.ts";
import { project } from "./project.ts";

/** A folder with these files, and an editor on the built command in it. */
export async function editorIn(files, { args = [], capabilities } = {}) {
  const where = project(files, { git: false });
  where.write({ ".git/HEAD": "" });
  const server = where.start("lsp", ...args);
  return { where, server, ...(await connectEditor(server.child, where.dir, capabilities)) };
}
