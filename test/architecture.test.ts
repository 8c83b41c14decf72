import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/project.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const LAYERS = [...read("docs/architecture.md").matchAll(/^\| `(\w+)` /gm)].map(([, folder]) => folder);
const FILES = readdirSync(join(ROOT, "src"), { recursive: true }).filter((name) => name.endsWith(".ts"));
const IMPORTS = FILES.flatMap((file) =>
  [...read(`src/${file}`).matchAll(/(?:from |import\(|^import )"([^"]+)"/gm)].map(([, target]) => ({ file, target })),
);
const folderOf = (path) => (path.includes("/") ? path.split("/")[0] : null);
const importers = (pattern) => [
  ...new Set(IMPORTS.filter(({ target }) => pattern.test(target)).map(({ file }) => file)),
];

test("the documented folders are the real ones", () => {
  expect(LAYERS.toSorted()).toEqual([...new Set(FILES.map(folderOf))].filter(Boolean).sort());
});

test("a folder imports only from those above it", () => {
  const rank = (path) => (folderOf(path) === null ? LAYERS.length : LAYERS.indexOf(folderOf(path)));
  const own = IMPORTS.filter(({ target }) => target.startsWith(".") && target.endsWith(".ts"));
  expect(own.length).toBeGreaterThan(FILES.length);
  expect(own.filter(({ file, target }) => rank(join(dirname(file), target)) > rank(file))).toEqual([]);
});

test("only `process` spawns, and only one file knows the SQLite driver", () => {
  expect(new Set(importers(/child_process/).map(folderOf))).toEqual(new Set(["process"]));
  expect(importers(/sqlite/)).toEqual(["store/database.ts"]);
});

test("`model` and `template` do no I/O", () => {
  expect(importers(/^node:(fs|net|http|os)/).filter((file) => ["model", "template"].includes(folderOf(file)))).toEqual(
    [],
  );
});

/** The libraries and Node modules that loading these files loads, through any number of imports. */
function loadedBy(files) {
  const reached = new Set(files);
  for (const file of reached) {
    const code = file.endsWith(".ts") ? read(`src/${file}`).replace(/^(import|export) type [^;]*;/gm, "") : "";
    for (const [, target] of code.matchAll(/(?:from |import\(|^import )"([^"]+)"/gm)) {
      reached.add(target.startsWith(".") ? join(dirname(file), target) : target);
    }
  }
  return [...reached].filter((name) => !name.endsWith(".ts"));
}

test.each(["runner", "scheduler"])("`%s` loads nothing that starts a process or touches a file", (folder) => {
  const pure = [
    "node:crypto",
    "node:path",
    "node:util",
    "zod",
    "liquidjs",
    "unbash",
    "fastest-levenshtein",
    "sorted-btree/extended/index.js",
  ];
  const loaded = loadedBy(FILES.filter((file) => folderOf(file) === folder));
  expect(loaded).toContain("node:crypto");
  expect(loaded.filter((name) => !pure.includes(name))).toEqual([]);
});
