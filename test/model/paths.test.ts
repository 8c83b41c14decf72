import { expect, test } from "vitest";
import { isWithin, resolveSetting } from "../../src/model/paths.ts";

test.each([
  ["/a/b", "/a/b", true],
  ["/a/b/c", "/a/b", true],
  ["/a/b/c", "/a/b/", true],
  ["/a", "/", true],
  ["/a/bc", "/a/b", false],
  ["/a", "/a/b", false],
])("that %s is within %s is %s", (path, folder, expected) => {
  expect(isWithin(path, folder)).toBe(expected);
});

test.each([
  ["~", "/home/a$&b"],
  ["~/cache", "/home/a$&b/cache"],
  ["~other", "/project/~other"],
  ["../cache", "/cache"],
])("the setting %s stands for %s", (written, expected) => {
  expect(resolveSetting(written, "/project", "/home/a$&b")).toBe(expected);
});
