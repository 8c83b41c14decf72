import { expect, test } from "vitest";
import { browse, inspect } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";
import { waitFor } from "../support/project.ts";
import { writeFiles } from "../support/scratch.ts";

const CART = `// Prices are in cents.
export function total(items: Item[]): number {
  let sum = 0;
  for (const item of items) sum += item.price;
  return sum;
}
`;
const EDITED = CART.replace("item.price;", 'item.price * (item.count ?? 1);\n  console.log("sum", sum);');

const sees = (page, words) => page.getByText(words).first().waitFor();
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
const panel = (page, path) => page.locator(".file", { has: page.locator(".file-name", { hasText: path }) });

/** An issue whose agent waits, so that the test can edit its workspace, and a page on its changes. */
async function atWork() {
  const repo = worked(`cat >> "$OUT/prompts"; ${waitFor("go")}`, {}, { "src/cart.ts": CART });
  repo.git("config", "diff.noprefix", "true");
  const api = await served(repo);
  await api.create("Count each item");
  await api.reaches("R-1", { running: { turn_count: 1 } });
  const { path, branch } = (await api.get("/api/v1/R-1")).workspace;
  const address = `${api.url}#/issue?id=R-1&tab=changes`;
  return { repo, api, branch, address, edit: (files) => writeFiles(path, files), ...(await browse(address)) };
}

test("the changes follow a silent agent file by file, take a review as a message, and outlast the branch", async () => {
  const { repo, api, branch, edit, page, faults } = await atWork();
  await sees(page, "No changes");
  edit({
    "src/cart.ts": EDITED,
    'docs/café "menu".md': "# Menu\n",
    "a-lock.json": '"a line of a lock file",\n'.repeat(100_000),
    "logo.png": "\0",
    "wide.txt": `${"x".repeat(3000)}\n`,
  });
  await sees(page, "5 files changed");
  const cart = panel(page, "src/cart.ts");
  await cart.locator(".line-added .hljs-string", { hasText: '"sum"' }).waitFor();
  await panel(page, 'docs/café "menu".md').getByText("# Menu").waitFor();
  await panel(page, "wide.txt").getByText("Show the whole line").waitFor();
  expect(await page.locator(".file:not([open]) .file-name").allTextContents()).toEqual(["a-lock.json"]);
  await inspect(page, "changes-files");
  await page.locator(".file-list").getByText("a-lock.json").click();
  await panel(page, "a-lock.json").getByText("Show more lines").waitFor();
  await page.keyboard.press("Enter");

  await press(cart, "Comment on line 5");
  await page.keyboard.type("Drop this");
  edit({ "src/cart.ts": `import "./item.ts";\n${EDITED}` });
  await cart.getByText("./item.ts").waitFor();
  await page.keyboard.type(" line");
  expect(await cart.locator(".line:has(+ .line-comment) code").textContent()).toContain("console.log");
  await press(page, "Finish review");
  await press(page, "Send as a message");
  await sees(page, "R-1 gets the message");
  repo.release("go");
  await api.reaches("R-1", { status: "complete" });
  expect(repo.trace("prompts")).toContain(
    'On src/cart.ts, line 5 (the file has changed since):\n>   console.log("sum", sum);\nDrop this line',
  );

  expect((await repo.rostrum("accept", "R-1")).code).toBe(0);
  await api.reaches("R-1", { landing: { state: "merged" }, workspace: { path: null } });
  repo.git("branch", "-D", branch);
  await page.reload();
  await cart.getByText("./item.ts").waitFor();
  await sees(page, "5 files changed");
  repo.git("reflog", "expire", "--expire=now", "--all");
  repo.git("gc", "--quiet", "--prune=now");
  await sees(page, /The work was merged as \w+, and git no longer has its own commits/);
  await inspect(page, "changes-gone");
  expect(faults).toEqual([]);
});

test("comments outlast a reload, go back as one rejection of what was seen, and the next look shows only the answer", async () => {
  const { repo, api, address, edit, page, faults } = await atWork();
  edit({ "src/cart.ts": EDITED, "notes.md": "Counts are optional.\n" });
  repo.release("go");
  await api.reaches("R-1", { status: "complete" });

  const cart = panel(page, "src/cart.ts");
  await cart.getByRole("button", { name: "Comment on line 1" }).focus();
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.keyboard.type("This was right");
  for (const key of ["Escape", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.keyboard.type("No <b>logging</b>");
  await page.getByRole("link", { name: "Timeline" }).click();
  await page.goto(address);
  await page.reload();
  await sees(page, "2 comments, not sent yet");
  expect(await cart.getByLabel("Your comment on removed line 4").inputValue()).toBe("This was right");
  await inspect(page, "changes-comments");
  const [tab] = await Promise.all([page.waitForEvent("popup"), page.evaluate(() => void open(location.href))]);
  await press(panel(tab, "notes.md"), "Comment on line 1");
  await tab.keyboard.type("From another tab");
  await sees(page, "3 comments, not sent yet");
  await press(panel(page, "notes.md"), "Discard");
  await sees(tab, "2 comments, not sent yet");
  await tab.close();

  await press(page, "Finish review");
  await page.getByLabel("Overall note").fill("Nearly there");
  await inspect(page, "changes-review");
  edit({ "notes.md": "Counts are optional.\nUnseen.\n" });
  await press(page, "Send the work back");
  await sees(page, "has changed since you saw it");
  expect(repo.trace("prompts")).not.toContain("Nearly there");
  await press(page, "Cancel");
  await sees(page, "Unseen.");
  await press(page, "Finish review");
  await press(page, "Send the work back");
  await expect
    .poll(() => repo.trace("prompts"))
    .toContain(
      [
        "Nearly there",
        "On src/cart.ts, removed line 4:\n>   for (const item of items) sum += item.price;\nThis was right",
        'On src/cart.ts, line 5:\n>   console.log("sum", sum);\nNo <b>logging</b>',
      ].join("\n\n"),
    );
  await page.locator(".line-comment").first().waitFor({ state: "detached" });

  await press(page, "Since my last review");
  await sees(page, "The work is as you last reviewed it");
  edit({ "src/cart.ts": EDITED.replace(/.*console.*\n/, "") });
  await sees(page, "1 file changed");
  await expect
    .poll(() => page.locator(".line-added code, .line-removed code").allTextContents())
    .toEqual(['  console.log("sum", sum);']);
  await inspect(page, "changes-since");
  expect(faults).toEqual([]);
});
