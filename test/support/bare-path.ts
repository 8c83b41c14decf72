import { existsSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratch } from "./scratch.ts";

const TOOLS = ["bash", "sh", "git", "npm", "cat", "grep", "mkdir", "tee", "touch"];

/** What a sandbox needs on PATH besides. */
export const SANDBOX_TOOLS = ["bwrap", "nsenter"];

/** A PATH with Node, a few tools and these scripts, on which no coding agent of this machine can be found. */
export function barePath(scripts = {}, moreTools = []) {
  const dir = scratch(scripts);
  const folders = [dirname(process.execPath), ...process.env.PATH.split(":")];
  symlinkSync(process.execPath, join(dir, "node"));
  for (const tool of [...TOOLS, ...moreTools].filter((name) => !(name in scripts))) {
    symlinkSync(folders.map((folder) => join(folder, tool)).find(existsSync), join(dir, tool));
  }
  return dir;
}

/** Files for a home folder. Without them, a login shell would also search the system's folders. */
export const BARE_HOME = { ".bash_profile": "PATH=/nowhere\n" };
