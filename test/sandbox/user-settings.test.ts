import { execFileSync } from "node:child_process";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { certificatesIn, repositoryConfig, settingsFiles } from "../../src/sandbox/user-settings.ts";

const filtered = (name, text) =>
  settingsFiles({})
    .find((file) => file.name === name)
    .filter(text);

test.each([
  [
    ".npmrc",
    "registry=https://me:p@ss@a.test/ ; old\r\n  _auth=secret\n@x:registry = https://b.test/?key=secret\n//b.test/:_authToken=secret",
    "registry=https://a.test/\n@x:registry = https://b.test/\n",
  ],
  [
    ".yarnrc.yml",
    'npmRegistryServer: "https://a.test"\nnpmAuthToken: secret\nnpmScopes:\n  x:\n    npmAuthToken: secret',
    'npmRegistryServer: "https://a.test"\n',
  ],
  [
    ".config/pip/pip.conf",
    "[global]\nproxy = http://secret\nextra-index-url =\n  https://secret@a.test\n  https://b.test\n# secret",
    "[global]\nextra-index-url =\n  https://a.test\n  https://b.test\n",
  ],
  [
    ".config/go/env",
    "GOPROXY=https://a.test,https://me:secret@b.test,direct\nGOAUTH=secret",
    "GOPROXY=https://a.test,https://b.test,direct\n",
  ],
])("%s keeps its registries and loses its tokens", (name, text, expected) => {
  expect(filtered(name, text)).toBe(expected);
});

test("cargo keeps its mirror and its certificates", () => {
  const text = filtered(
    ".cargo/config.toml",
    `source.crates-io.replace-with = "m"\nregistries.m = { index = "sparse+https://secret@a.test/", token = "secret" }\nenv.KEY = "secret"\nhttp.cainfo = "/certs/ca.pem"`,
  );
  expect(parse(text)).toEqual({
    source: { "crates-io": { "replace-with": "m" } },
    registries: { m: { index: "sparse+https://a.test/" } },
    http: { cainfo: "/certs/ca.pem" },
  });
  expect(certificatesIn(text)).toEqual(["/certs/ca.pem"]);
});

test("git reads back the settings that are kept, whatever their text", () => {
  const kept = 'core.bare\0branch.a"b.c.remote\norigin\0user.name\n A\\ "B"\n[x] #;\0';
  const secret =
    "http.extraheader\nsecret\0url.https://secret@a.test.insteadof\nx\0include.path\ny\0core.sshcommand\nz\0";
  const { text, isWhole } = repositoryConfig(kept + secret);
  expect(execFileSync("git", ["config", "--file", "-", "--list", "-z"], { input: text, encoding: "utf8" })).toBe(kept);
  expect([isWhole, repositoryConfig(kept).isWhole]).toEqual([false, true]);
});
