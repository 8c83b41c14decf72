// A team's week in small on a real Gitea: checks that fail, reviews, conflicts, a base that moves, and crashes.
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { checkoutOf, withGitea } from "./support/daemon.mjs";
import { testSupport, withCleanUp } from "./support/test-support.mjs";

const { eventually } = await testSupport("gitea");

const ISSUES = 30;
/** The daemon is killed as the number of requests opened, plus that of requests merged, reaches each of these. */
const KILLS_AT = [4, 18, 31, 34, 38, 41, 45, 48, 52, 56];
const LONGEST_STALL_MS = 180_000;
const NUMBERS = Array.from({ length: ISSUES }, (_, index) => index + 1);
const isReviewed = (n) => n % 5 === 0;

/** Work that was written for an older `api` merges cleanly and then fails, so only a test of the merged result finds it. */
const FILES = {
  api: "api 0\n",
  menu: "menu\n",
  "features/0": "api 0\n",
  "test.sh": `for file in features/*; do
  [ "$(head -n 1 "$file")" = "$(cat api)" ] || { echo "$file needs $(cat api)"; exit 1; }
done
[ "$(wc -l < menu)" -eq 1 ] || { echo "the menu must be one line"; exit 1; }
`,
};
/** `verify` runs only the first, so only the forge tells of the second. */
const CHECKS = { test: "sh test.sh", lint: "! grep -r debugger features" };

/** Runs the checks on a commit, in the account's clone. */
async function check({ git }, commit) {
  await git("checkout", "-q", "--detach", commit);
  const cwd = await git("rev-parse", "--show-toplevel");
  return Object.entries(CHECKS).map(([name, command]) => {
    const { status, stdout } = spawnSync("sh", ["-c", command], { cwd, encoding: "utf8" });
    return { name, state: status === 0 ? "success" : "failure", description: stdout.trim() };
  });
}

/** Gives a function that checks each new tip, as CI does. The teammate's review comes before a request's first results. */
function ciAndReviews({ owner, teammate }) {
  const [checked, reviewed] = [new Set(), new Set()];
  return async (pulls) => {
    await owner.git("fetch", "-q", "--prune");
    const tips = await owner.git("for-each-ref", "--format=%(refname:lstrip=3) %(objectname)", "refs/remotes/origin");
    for (const [branch, commit] of tips.split("\n").map((line) => line.split(" "))) {
      const pull = pulls.find(({ head }) => head.label === branch);
      if (checked.has(commit) || (!pull && branch !== "main")) continue;
      checked.add(commit);
      const n = pull && Number(pull.title.match(/\d+/)[0]);
      if (pull && isReviewed(n) && !reviewed.has(n)) {
        reviewed.add(n);
        const comments = [{ path: `features/${n}`, line: 1, body: "Please document this." }];
        await teammate.requestChanges(pull.number, "One thing is missing.", comments);
      }
      for (const { name, state, description } of await check(owner, commit)) {
        await owner.status(commit, name, state, { description });
      }
    }
  };
}

/** Changes `api`, and with it every feature on main. */
async function pushNewApi({ git }, version) {
  await git("fetch", "-q");
  await git("checkout", "-q", "--force", "--detach", "origin/main");
  const dir = await git("rev-parse", "--show-toplevel");
  for (const name of ["api", ...readdirSync(join(dir, "features")).map((each) => `features/${each}`)]) {
    writeFileSync(join(dir, name), readFileSync(join(dir, name), "utf8").replace(/.*/, `api ${version}`));
  }
  await git("commit", "-qam", `Move to api ${version}`);
  await git("push", "-q", "origin", "HEAD:main");
}

/** Runs the daemon until all is merged or its log falls silent. Gives the requests, and the number of kills. */
async function liveTheWeek(repository, checkout) {
  const { teammate } = repository;
  const respond = ciAndReviews(repository);
  let daemon = checkout.serve();
  let [kills, logged, movedAt] = [0, 0, performance.now()];
  for (; ; await sleep(500)) {
    daemon.assertAlive();
    const pulls = await repository.pulls();
    const merged = pulls.filter((pull) => pull.merged).length;
    const progress = pulls.length + merged;
    if (daemon.log.length !== logged) [logged, movedAt] = [daemon.log.length, performance.now()];
    if (merged >= ISSUES || performance.now() - movedAt > LONGEST_STALL_MS) return { pulls, kills };
    await respond(pulls);
    if (!(progress >= KILLS_AT[kills])) continue;
    if (kills % 2 === 1) await eventually(() => teammate.push("main", { notes: `Note ${kills}\n` }));
    await sleep((kills * 370) % 1000);
    await daemon.kill("SIGKILL");
    // A forge cannot pin the base, so a push that breaks open work must not come between the last fetch and a merge.
    if (kills % 2 === 0) await eventually(() => pushNewApi(teammate, kills + 1));
    kills++;
    daemon = checkout.serve();
  }
}

/** Checks each commit that main has had since `start`, and looks for each issue's work in the last. */
async function audit({ owner }, start) {
  await owner.git("fetch", "-q");
  const commits = (await owner.git("rev-list", "--reverse", `${start}..origin/main`)).split("\n");
  let red = 0;
  for (const commit of commits) if ((await check(owner, commit)).some(({ state }) => state !== "success")) red++;
  const read = (path) => owner.git("show", `origin/main:${path}`).catch(() => "");
  const menu = (await read("menu")).split(" ").map(Number);
  let incomplete = 0;
  for (const n of NUMBERS) {
    const text = await read(`features/${n}`);
    if (text === "" || text.includes("documented") !== isReviewed(n) || menu.includes(n) !== (n % 3 === 0))
      incomplete++;
  }
  return { commits: commits.length, red, incomplete };
}

async function week(gitea) {
  const repository = await gitea.repository(FILES);
  const start = await repository.tip("main");
  for (const n of NUMBERS) await repository.teammate.addIssue({ title: `Feature ${n}` });
  const checkout = await checkoutOf(repository, {
    agent: `'${fileURLToPath(new URL("support/week-agent.sh", import.meta.url))}'`,
    polling: { interval_ms: 1000 },
    verify: CHECKS.test,
    landing: { merge: "green" },
  });
  const began = performance.now();
  const { pulls, kills } = await liveTheWeek(repository, checkout);
  const seconds = (performance.now() - began) / 1000;
  const merged = pulls.filter((pull) => pull.merged).length;
  if (merged < ISSUES) {
    const left = (await checkout.issues()).filter(({ landing }) => landing?.state !== "merged");
    for (const { issue, standing, detail } of left) console.log(`  ${issue} is ${standing}: ${detail}`);
  }
  const { commits, red, incomplete } = await audit(repository, start);
  const rounds = (await checkout.events()).filter(({ type }) => type === "landing_round");
  const roundsFor = (cause) => rounds.filter(({ round }) => round.causes.includes(cause)).length;
  const exactly = (count) => ({ atLeast: count, atMost: count });
  const reviews = NUMBERS.filter(isReviewed).length;
  return [
    { what: `of ${ISSUES} issues, merged`, value: merged, unit: "", target: { atLeast: ISSUES } },
    { what: "  requests opened", value: pulls.length, unit: "", target: exactly(ISSUES) },
    { what: "  with a part of their work missing from main", value: incomplete, unit: "", target: { atMost: 0 } },
    { what: `of ${commits} commits on main, failing a check`, value: red, unit: "", target: { atMost: 0 } },
    { what: "kills", value: kills, unit: "", target: exactly(KILLS_AT.length) },
    { what: "rounds for checks", value: roundsFor("checks"), unit: "", target: { atLeast: 1 } },
    { what: "rounds for reviews", value: roundsFor("reviews"), unit: "", target: exactly(reviews) },
    { what: "rounds for conflicts", value: roundsFor("conflicts"), unit: "", target: { atLeast: 1 } },
    { what: "time", value: seconds, unit: "s" },
    { what: "load average after", value: loadavg()[0], unit: "" },
  ];
}

export default () => withCleanUp(() => withGitea(week));
