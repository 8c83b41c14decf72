// Keeps a subscription's login the same in the user's file and in a sandbox's copy. A refresh token works only once, so
// whichever side renews it, the other must learn of it.
import { randomUUID } from "node:crypto";
import { realpathSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Login } from "../agents/needs/needs.ts";
import { isMap } from "../model/json.ts";
import { readPlainFile } from "../process/safe-files.ts";

const CHECK_MS = 250;
const LONGEST_BYTES = 1024 * 1024;

/** Puts the copy in `dir`, whose parent the sandbox must not see. The result checks a last time, and stops. */
export function copyLogin({ file, fields }: Login, dir: string): () => void {
  const copy = join(dir, basename(file));
  const loginIn = (all: Record<string, unknown>) =>
    Object.fromEntries(fields.flatMap((name) => (all[name] ? [[name, all[name]]] : [])));
  let agreed: string | undefined;

  function check(): void {
    const usersFile = realpathSync(file);
    const users = readMap(usersFile);
    const outside = JSON.stringify(loginIn(users));
    if (outside !== agreed) {
      replace(copy, outside, `${dir}.${randomUUID()}`);
      agreed = outside;
      return;
    }
    const renewed = loginIn(readMap(copy));
    // An agent may renew the login, but not sign the user out.
    const isWhole = Object.keys(loginIn(users)).every((name) => typeof renewed[name] === typeof users[name]);
    if (!isWhole || JSON.stringify(renewed) === agreed) return;
    replace(usersFile, JSON.stringify({ ...users, ...renewed }, null, 2), `${usersFile}.${randomUUID()}`);
    agreed = JSON.stringify(renewed);
  }

  function tryCheck(): void {
    try {
      check();
    } catch {
      // Either file may be half written, or gone. The next check sees how things stand then.
    }
  }

  check();
  const timer = setInterval(tryCheck, CHECK_MS).unref();
  return () => {
    clearInterval(timer);
    tryCheck();
  };
}

/** The sandbox may have put a link or a pipe in the copy's place. */
function readMap(path: string): Record<string, unknown> {
  const value: unknown = JSON.parse(readPlainFile(dirname(path), basename(path), LONGEST_BYTES)?.toString() ?? "null");
  if (!isMap(value)) throw new Error(`${path} is not a login file`);
  return value;
}

function replace(path: string, text: string, draft: string): void {
  writeFileSync(draft, text, { mode: 0o600, flag: "wx" });
  renameSync(draft, path);
}
