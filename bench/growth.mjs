// The CPU time of commands and routes at two sizes, ten times apart. Linux only, since it reads /proc.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { multiply } from "./support/large-store.mjs";
import { CLI, cpuOf, inTempFolder, median } from "./support/measure.mjs";

const SIZES = [2000, 20_000];
const EVENTS_AN_ISSUE = 25;
const REQUESTS = 7;
/** The most growth for what concerns one issue, and for what has to go through all of them. A square would be 100. */
const [FLAT, LINEAR] = [2, 15];

const WORKFLOW = `tracker: { kind: local }
agents: { worker: { kind: command, command: cat } }
prompt: "Work on {{ issue.title }}"
`;

/** R-2 is in review, R-20 waits, R-21 is parked, R-1 has the long history, and there is no R-0. */
const READING = [
  [FLAT, "check", "preview --issue R-20", "hooks list", "issue show R-2", "status R-2", "explain R-2", "explain R-20"],
  [FLAT, "logs", "logs R-1", "replay R-2", "test --from R-2", "run --dry-run R-20"],
  [LINEAR, "status", "status --json", "issue list", "issue list --json", "report", "run --dry-run", "replay"],
  [LINEAR, "status R-1", "replay R-1", "test --from R-1"],
];
const WRITING = [
  [FLAT, "issue create --title New --blocked-by R-20", "issue comment R-2 Hello"],
  [FLAT, "say R-20 Hello", "stop R-40", "resume"],
  [LINEAR, "issue move R-4 Canceled", "retry R-21", "reject R-3 --notes Again"],
  [LINEAR, "issue edit R-2 --blocked-by LAST", "retry --all", "issue import issues.csv"],
];
const ROUTES = [
  [FLAT, "/healthz", "/api/workflow", "/api/spend", "/api/report", "/api/v1/state", "/api/v1/R-2"],
  [FLAT, "/api/v1/R-1/timeline", "/api/v1/R-1/events"],
  [LINEAR, "/api/v1/R-0", "/api/v1/R-1"],
  [LINEAR, "/metrics", "/api/board", "/api/board/done", "/api/issues?q=sample", "/api/parked"],
];

/** Each issue gets labels and a comment, and nearly each a blocker. and so on form one long chain. */
const ADD_DETAILS = `UPDATE issues SET json = json_set(json, '$.labels', json_array('bug', 'area-' || (number % 50)));
  INSERT INTO comments (issue_id, json)
    SELECT 'R-' || number, json_object('author', 'you', 'text', 'A comment.', 'created_at', json ->> 'created_at') FROM issues;
  UPDATE issues SET json = json_set(issues.json, '$.blocked_by', json_array(
      json_object('id', b.json ->> 'id', 'identifier', b.json ->> 'id', 'state', b.json ->> 'state')))
    FROM issues b WHERE issues.number > 3 AND b.number = issues.number - CASE issues.number % 20 WHEN 3 THEN 20 ELSE 1 END
      AND issues.number % 20 <> 4;
  UPDATE records SET json = json_set(json, '$.totals.cost_usd', 1) WHERE issue_id = 'R-1';`;

/** The agent reports tokens and no cost. */
const ADD_SPEND = `INSERT INTO events (at, issue_id, type, transcript, json)
    SELECT at, issue_id, 'spent', 0, json_set(json, '$.type', 'spent', '$.usage.total_tokens', 1000, '$.cost_usd', NULL)
    FROM events WHERE type = 'turn_finished';
  INSERT INTO spend SELECT at - at % 3600000, json ->> 'agent', json ->> 'step', 0, 0, 1000, 0 FROM events WHERE type = 'spent'`;

/** Repeats all that R-1 has stored since its first run ended. */
function repeatRuns(runs) {
  return `INSERT INTO events (at, issue_id, type, transcript, json)
    WITH RECURSIVE more(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM more WHERE n < ${runs})
    SELECT at, issue_id, type, transcript, json FROM more CROSS JOIN events WHERE issue_id = 'R-1'
      AND seq > (SELECT min(seq) FROM events WHERE issue_id = 'R-1' AND type = 'run_finished') ORDER BY n, seq`;
}

function change(file, sql) {
  const database = new DatabaseSync(file);
  database.exec(sql);
  database.close();
}

/** The daemon answers nothing else while its main thread works. */
function mainThreadMs({ pid }) {
  return Number(readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
}

function rowsOf(groups) {
  return groups.flatMap(([atMost, ...names]) => names.map((name) => ({ name, atMost })));
}

/** Gives `work` the CPU time of the daemon's start, and a function that gives that of a request. */
async function withDaemon({ cwd, env }, work) {
  const daemon = spawn(process.execPath, [CLI, "serve", "--port", "0"], {
    cwd,
    env,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(daemon, "exit");
  try {
    const [line] = await Promise.race([once(createInterface(daemon.stdout), "line"), exited]);
    const url = new URL(/http\S+/.exec(line)[0]);
    const headers = { authorization: `Bearer ${url.searchParams.get("token")}` };
    for (let before = -100; mainThreadMs(daemon) - before > 20; await sleep(500)) before = mainThreadMs(daemon);
    async function request(path) {
      const before = mainThreadMs(daemon);
      const response = await fetch(new URL(path, url), { headers });
      const body = await response.text();
      if (response.status !== (path.endsWith("R-0") ? 404 : 200)) throw new Error(`${path}: ${body}`);
      // The figure is brought up to date when the thread goes to sleep.
      await sleep(10);
      return mainThreadMs(daemon) - before;
    }
    return await work({ startMs: mainThreadMs(daemon), request });
  } finally {
    daemon.kill();
    await exited;
  }
}

/** A paused project of this many issues. Its `rostrum` gives a command's CPU time. */
function projectOf(issues, dir, env) {
  const cwd = join(dir, String(issues));
  function rostrum(command) {
    const words = command.replace("LAST", `R-${issues - 17}`).split(" ");
    const before = cpuOf(process.pid).children;
    const { status, stderr } = spawnSync(process.execPath, [CLI, ...words], { cwd, env, maxBuffer: 2 ** 29 });
    if (status !== 0) throw new Error(`${command}: ${stderr}`);
    return cpuOf(process.pid).children - before;
  }
  mkdirSync(cwd);
  writeFileSync(join(cwd, "WORKFLOW.yaml"), WORKFLOW);
  const rows = Array.from({ length: issues }, (_, n) => `Imported ${n},Its text.,bug`);
  writeFileSync(join(cwd, "issues.csv"), ["title,description,labels", ...rows].join("\n"));
  for (const command of ["issue create --title Sample", "run"]) rostrum(command);
  const file = join(cwd, ".rostrum", "WORKFLOW.db");
  change(file, ADD_SPEND);
  multiply(file, issues, EVENTS_AN_ISSUE);
  for (const command of ["retry R-1", "run R-1", "pause"]) rostrum(command);
  change(file, `${ADD_DETAILS} ${repeatRuns(issues / 10)}`);
  return { cwd, env, rostrum };
}

function figureOf({ name, atMost }, [small, large]) {
  const what = `${name}: ${[small, large].map((ms) => Number(ms.toPrecision(2))).join(" and ")} ms`;
  return { what, value: large / small, unit: "times", target: { atMost } };
}

async function routeFigures(small, large) {
  const figures = [figureOf({ name: "serve, until it is idle", atMost: LINEAR }, [small.startMs, large.startMs])];
  for (const row of rowsOf(ROUTES)) {
    const rounds = [];
    while (rounds.length < REQUESTS) rounds.push([await small.request(row.name), await large.request(row.name)]);
    figures.push(figureOf(row, [median(rounds.map(([ms]) => ms)), median(rounds.map(([, ms]) => ms))]));
  }
  return figures;
}

/** The two sizes take turns, so that a busy machine slows both alike. */
export default function growth() {
  return inTempFolder(async (dir, env) => {
    const projects = SIZES.map((issues) => projectOf(issues, dir, env));
    const routes = await withDaemon(projects[0], (small) =>
      withDaemon(projects[1], (large) => routeFigures(small, large)),
    );
    const costsOf = (command) => projects.map(({ rostrum }) => rostrum(command));
    costsOf("resume");
    return [...routes, ...rowsOf([...READING, ...WRITING]).map((row) => figureOf(row, costsOf(row.name)))];
  });
}
