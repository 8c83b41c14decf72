import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { loadWorkflowFile } from "../src/workflow/load.ts";
import { ROOT } from "./support/project.ts";
import { scratch } from "./support/scratch.ts";

const PAGES = ["README.md", "CONTRIBUTING.md", "examples/README.md"].concat(
  readdirSync(join(ROOT, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
);
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const blocksOf = (page) =>
  [...read(page).matchAll(/^```\w+ title=(\S+)\n(.*?)^```/gms)].map(([, name, text]) => [name, text]);
const WORKFLOWS = PAGES.flatMap((page) =>
  blocksOf(page).flatMap(([name, text]) => (/^WORKFLOW(?!.*\.test\.)/.test(name) ? { page, name, text } : [])),
);

test("the manual has workflows to check", () => {
  expect(WORKFLOWS.length).toBeGreaterThan(3);
});

test.each(WORKFLOWS)("$name in $page has no problem", ({ page, name, text }) => {
  const dir = scratch({ ".git/HEAD": "", ...Object.fromEntries(blocksOf(page)), [name]: text });
  expect(loadWorkflowFile(join(dir, name)).problems).toEqual([]);
});

test.each(PAGES)("the links in %s lead somewhere", (page) => {
  const anchorsOf = (target) =>
    [...read(target).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].filter(([, path, anchor]) => {
    const target = path === "" ? page : join(dirname(page), path);
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
