import { readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { copyLogin } from "../../src/sandbox/login-copy.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

const USERS = { login: { token: "old" }, other: "private" };

function setUp() {
  const dir = scratch({ "user/auth.json": JSON.stringify(USERS), "inside/.keep": "" });
  const stop = copyLogin({ file: join(dir, "user/auth.json"), fields: ["login"] }, join(dir, "inside"));
  onTestFinished(stop);
  const read = (side) => JSON.parse(readFileSync(join(dir, side, "auth.json"), "utf8"));
  const write = (side, value) => writeFiles(dir, { [`${side}/auth.json`]: JSON.stringify(value) });
  return { dir, stop, read, write };
}

test("only the login is copied, and a renewal on either side reaches the other", async () => {
  const { read, write } = setUp();
  expect(read("inside")).toEqual({ login: { token: "old" } });
  write("inside", { login: { token: "second" }, other: "changed", added: true });
  await expect.poll(() => read("user")).toEqual({ login: { token: "second" }, other: "private" });
  write("user", { ...USERS, login: { token: "third" } });
  await expect.poll(() => read("inside")).toEqual({ login: { token: "third" } });
});

test("a copy that is emptied, or replaced by a link, leaves the user's login as it is", () => {
  const { dir, stop, read, write } = setUp();
  write("inside", {});
  stop();
  write("elsewhere", { login: { token: "linked" } });
  rmSync(join(dir, "inside/auth.json"));
  symlinkSync(join(dir, "elsewhere/auth.json"), join(dir, "inside/auth.json"));
  stop();
  expect(read("user")).toEqual(USERS);
});
