import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { browse, chromiumPath, inspect } from "../server/browser.ts";
import { served, worked } from "../server/daemon.ts";
import { CLI, markdown, project, script } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";

const label = (page) => page.locator(".link-state").textContent();
const stands = (page, words) => expect.poll(() => label(page)).toBe(words);
const sees = (page, words) => page.getByText(words).first().waitFor({ timeout: 60_000 });

async function fillNewIssue(page, title) {
  await page.getByRole("button", { name: "New issue" }).click();
  await page.getByLabel("Title").fill(title);
}
const send = (page) => page.getByRole("button", { name: "Create issue" }).click();

test("after a restart the page says why it only reads, and a new token in any tab mends it for good", async () => {
  const repo = worked("true");
  const before = await served(repo);
  const { page, faults } = await browse(before.origin);
  await stands(page, "Read only");
  // The reader moves on before the link's token has been judged.
  await page.route("**/api/access", (route) => route.abort());
  await page.goto(before.url);
  await page.goto(before.origin);
  await page.unrouteAll();
  await stands(page, "Live");
  await before.daemon.kill();
  await stands(page, "Offline");
  const after = await served(repo, ["--port", before.port]);
  await stands(page, "Read only");
  await sees(page, "Its token is not the current one");
  await inspect(page, "connection-read-only");

  const other = await page.context().newPage();
  await other.goto(after.url);
  await stands(page, "Live");
  await other.goto(before.url);
  await stands(other, "Live");
  expect(other.url()).toBe(`${after.origin}/`);
  await other.close();
  await fillNewIssue(page, "Steered");
  await send(page);
  await after.reaches("R-1", { title: "Steered" });
  expect(faults).toEqual([]);
});

test("a frozen daemon is not live, an unanswered action has an unknown result, and the page recovers", async () => {
  const api = await served(worked("true"));
  const { page, faults } = await browse(api.url);
  await stands(page, "Live");
  await fillNewIssue(page, "Sent once");
  api.daemon.child.kill("SIGSTOP");
  onTestFinished(() => void api.daemon.child.kill("SIGCONT"));
  await send(page);
  await stands(page, "Offline");
  await sees(page, "the result is unknown");
  await send(page);
  await sees(page, "nothing was sent");

  api.daemon.child.kill("SIGCONT");
  await stands(page, "Live");
  await api.create("After the thaw");
  await sees(page, "After the thaw");
  expect(faults).toEqual([]);
});

test("a token with any signs works, and a page that is refused an event stream says so and still follows", async () => {
  const token = "a+b/c=d:e@f$0123456789";
  const settings = { tracker: { kind: "local" }, server: { token: "$PAGE_TOKEN" }, agents: { worker: script("true") } };
  const repo = project({ "WORKFLOW.md": markdown(settings) }, { env: { PAGE_TOKEN: token } });
  const { url: origin } = await serveOn(repo, "0");
  const readers = new AbortController();
  onTestFinished(() => readers.abort());
  const streams = await Promise.all(
    Array.from({ length: 64 }, () => fetch(`${origin}api/events`, { signal: readers.signal })),
  );
  const { page } = await browse(`${origin}?token=${token}`);
  await stands(page, "Delayed");
  await repo.issue("Seen anyway");
  await sees(page, "Seen anyway");
  await streams[0].body.cancel();
  await stands(page, "Live");
});

async function serveOn(repo, port) {
  const daemon = await repo.serve("--port", port);
  await expect.poll(() => daemon.stdout).toContain("http://");
  return { daemon, url: /http:\/\/\S+/.exec(daemon.stdout)[0] };
}

/** A network with no way out, whose one address is not loopback's. Gives the words that run a command inside it. */
async function ownNetwork(address) {
  const setUp = `ip link set lo up && ip address add ${address}/32 dev lo && echo ready && exec cat`;
  const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
  const holder = spawn("unshare", ["--map-root-user", "--net", "sh", "-c", setUp], { env, stdio: ["pipe", "pipe", 2] });
  onTestFinished(() => void holder.kill());
  const [first] = await Promise.race([once(holder.stdout, "data"), once(holder, "exit")]);
  expect(String(first)).toBe("ready\n");
  return ["nsenter", `--target=${holder.pid}`, "--user", "--net", "--preserve-credentials"];
}

test("off loopback the page steers, and tells a missing or dead token from a dead daemon", async () => {
  const host = "192.0.2.1";
  const inside = await ownNetwork(host);
  const executablePath = join(scratch(), "chromium");
  writeFileSync(executablePath, `#!/bin/sh\nexec ${inside.join(" ")} '${chromiumPath()}' "$@"\n`, { mode: 0o755 });
  const steps = [{ name: "ship", run: 'echo >> "$OUT/shipped"', approve: true }];
  const workflow = markdown({ tracker: { kind: "local" }, server: { host }, steps }, "");
  const repo = project({ "WORKFLOW.md": workflow }, { cli: [...inside, process.execPath, CLI] });
  const first = await serveOn(repo, "4000");
  const { page, faults } = await browse(`http://${host}:4000/`, { executablePath });
  await stands(page, "No access");
  await sees(page, "It has no token");
  await inspect(page, "connection-no-token");

  await page.goto(first.url);
  await fillNewIssue(page, "From afar");
  await send(page);
  await page.getByRole("button", { name: "Approve" }).waitFor();
  expect(page.url()).not.toContain("token");
  await first.daemon.kill();
  await stands(page, "Offline");
  const second = await serveOn(repo, "4000");
  await stands(page, "No access");
  await sees(page, "Its token is not the current one");
  expect(await page.getByText("does not answer").count()).toBe(0);

  const other = await page.context().newPage();
  await other.goto(second.url);
  await stands(page, "Live");
  await other.goto(first.url);
  await sees(other, "From afar");
  await other.close();
  await page.reload();
  await page.getByRole("button", { name: "Approve" }).click();
  await expect.poll(() => repo.trace("shipped")).toBe("\n");
  expect(faults).toEqual([]);
});
