import { expect, test } from "vitest";
import { addressOf, allows, entryFor, parseHostRule, requestedUrl } from "../../src/sandbox/hosts.ts";

const at = (url) => addressOf(new URL(url));

test.each([
  ["example.test", "https://example.test", true],
  ["example.test", "http://EXAMPLE.test.", true],
  ["example.test", "https://example.test:8443", false],
  ["example.test", "https://a.example.test", false],
  ["example.test", "https://example.test@other.test", false],
  ["example.test:8443", "https://example.test:8443", true],
  ["example.test:8443", "https://example.test", false],
  ["*.example.test", "https://a.b.example.test", true],
  ["*.example.test", "https://example.test", false],
  ["*.example.test", "https://badexample.test", false],
  ["*.example.test", "https://a.example.test.other.test", false],
  ["Bücher.test", "https://xn--bcher-kva.test", true],
  ["127.0.0.1:5432", "http://2130706433:5432", true],
  ["127.0.0.1:5432", "http://127.0.0.1:5433", false],
  ["[::1]:5432", "http://[0:0::1]:5432", true],
])("the entry %s, asked for %s, gives %s", (entry, url, allowed) => {
  expect(allows([parseHostRule(entry)], at(url))).toBe(allowed);
});

test("what is not a host is no entry", () => {
  const entries = ["", "*", "*.", "a.*.test", "a..test", "https://a.test", "a.test/b", "a.test:0", "a.test:65536"];
  expect([...entries, "::1", "*.127.0.0.1"].filter(parseHostRule)).toEqual([]);
});

test("the entry that is suggested for an address allows it", () => {
  const addresses = ["https://a.test", "http://a.test:81", "http://localhost", "http://[::1]:81"].map(at);
  expect(addresses.map(entryFor)).toEqual(["a.test", "a.test:81", "localhost:80", "[::1]:81"]);
  for (const address of addresses) expect(allows([parseHostRule(entryFor(address))], address)).toBe(true);
});

test("a request cannot make a wildcard or other text the suggested entry", () => {
  const hosts = ["*.test", 'a",b.test', "$(a).test", ".a.test", `${"a.".repeat(130)}test`, "a.test:0"];
  expect([...hosts.map((host) => `http://${host}/`), "ftp://a.test"].filter(requestedUrl)).toEqual([]);
});
