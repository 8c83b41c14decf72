// What quiet open requests cost of each forge's quota, at the default polling interval, with the issues on that forge too.
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, request as send } from "node:http";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { checkoutOf, until, withGitea } from "./support/daemon.mjs";
import { onTestFinished, testSupport, withCleanUp } from "./support/test-support.mjs";

const { runGit } = await testSupport("forge-server");

const REQUESTS = 100;
const HOUR_MS = 3_600_000;
const POLLS_AN_HOUR = 120;
/** The first is apart. The wait between two looks has reached its longest by the second. */
const HOURS = 2;

async function scripted(start) {
  const server = await start();
  // Its own `tip` starts git, which is too slow for each request of each list.
  server.tip = (branch) => {
    const ref = join(server.gitDir(), "refs/heads", branch);
    return existsSync(ref) ? readFileSync(ref, "utf8").trim() : "";
  };
  const { openPull, team } = server;
  // Checks pass before Rostrum first looks, so that the request is quiet from the start.
  server.openPull = (fields) => {
    team.check(server.tip(fields.head), { name: "test", state: "passed" });
    return openPull(fields);
  };
  for (let n = 0; n < REQUESTS; n++) server.add();
  const clone = (dir) => runGit(dir, ["clone", "-q", server.gitDir(), "."]);
  return { tracker: server.tracker, env: server.env, clone, calls: server.requests };
}

/** Puts a proxy that lists the calls in front of Gitea. */
async function behindProxy(gitea) {
  const repository = await gitea.repository();
  const { owner, tracker } = repository;
  for (let n = 1; n <= REQUESTS; n++) await owner.addIssue({ title: `Issue ${n}` });
  const calls = [];
  const proxy = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const { pathname: path, searchParams } = new URL(url, gitea.url);
    calls.push({ path, query: Object.fromEntries(searchParams) });
    const [reply] = await once(incoming.pipe(send(gitea.url + url, { method, headers, agent: false })), "response");
    const body = Buffer.concat(await reply.toArray());
    if (method === "POST" && url.endsWith("/pulls") && reply.statusCode === 201) {
      await owner.status(JSON.parse(body).head.sha, "test", "success");
    }
    response.writeHead(reply.statusCode, reply.headers).end(body);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  const provider = { ...tracker.provider, base_url: `http://127.0.0.1:${proxy.address().port}` };
  return { ...repository, tracker: { ...tracker, provider }, calls };
}

/** `isFree` tells the calls to the API that the forge does not count. Git's own requests are outside every API's quota. */
async function measure(name, forge, isFree = () => false) {
  const checkout = await checkoutOf(forge, {
    agent: 'echo done > "file-$(basename "$PWD")"',
    landing: { merge: "approved" },
  });
  const daemon = checkout.serve("--require", fileURLToPath(new URL("support/skip-clock.cjs", import.meta.url)));
  const waiting = async () =>
    (await checkout.issues()).filter(({ landing }) => /approval/.test(landing?.waiting ?? "")).length;
  const areAllWaiting = async () => daemon.assertAlive() ?? (await waiting()) === REQUESTS;
  await until(`${REQUESTS} requests to wait for approval`, areAllWaiting, { everyMs: 10_000, withinMs: 1_200_000 });

  const hours = [];
  for (let hour = 0; hour < HOURS; hour++) {
    const from = forge.calls.length;
    daemon.child.send(HOUR_MS);
    await once(daemon.child, "message");
    const calls = forge.calls.slice(from).filter(({ path }) => path.startsWith("/api/"));
    const matching = (pattern) => calls.filter(({ path }) => pattern.test(path));
    hours.push({
      sent: calls.length,
      counted: calls.filter((call) => !isFree(call)).length,
      polls: forge.calls.slice(from).filter(isPoll).length,
      read: new Set(matching(/\/(pulls|merge_requests)\/\d+$/).map(({ path }) => path)).size,
    });
  }
  if ((await waiting()) !== REQUESTS) throw new Error(`the requests on ${name} did not stay quiet`);
  const [first, ...later] = hours;
  const most = (key) => Math.max(...later.map((hour) => hour[key]));
  const least = (key) => Math.min(...later.map((hour) => hour[key]));
  return [
    { what: `${name}, calls that count in an hour`, value: most("counted"), unit: "", target: { atMost: 1000 } },
    { what: "  with those that do not count", value: most("sent"), unit: "" },
    { what: "  that count in the first hour", value: first.counted, unit: "" },
    { what: "  polls in an hour", value: least("polls"), unit: "", target: { atLeast: POLLS_AN_HOUR - 1 } },
    { what: "  requests read in an hour", value: least("read"), unit: "" },
  ];
}

/** The first page of the list of requests, which each poll reads once. */
function isPoll({ path, query }) {
  return /\/(pulls|merge_requests)$/.test(path) && Number(query.page ?? 1) === 1;
}

export default async function () {
  const [{ startGithub }, { startGitlab }] = await Promise.all(["github-server", "gitlab-server"].map(testSupport));
  const isUnchanged = ({ status }) => status === 304;
  return [
    ...(await withCleanUp(async () => measure("GitHub", await scripted(startGithub), isUnchanged))),
    ...(await withCleanUp(async () => measure("GitLab", await scripted(startGitlab)))),
    ...(await withCleanUp(() => withGitea(async (gitea) => measure("Gitea", await behindProxy(gitea))))),
  ];
}
