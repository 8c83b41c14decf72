// `report` against `status`, on a store of 10,000 issues and a million events that all fall in the report's period.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { multiply } from "./support/large-store.mjs";
import { CLI, inTempFolder, median, timed } from "./support/measure.mjs";

const ISSUES = 10_000;
const MODEL_CALLS = 20;
const ROUNDS = 7;

// The test fails once, so each issue has two turns and a failure.
const WORKFLOW = `tracker: { kind: local }
agents: { worker: { kind: command, command: cat } }
steps:
  - { name: fix, prompt: "Work on {{ issue.title }}" }
  - { name: test, run: "test -e tried || { touch tried; false; }", on_reject: fix }
`;

function change(file, sql) {
  const database = new DatabaseSync(file);
  database.exec(sql);
  database.close();
}

/** A command reports no spend, so each of its turns is given that of some model calls, in an hour that is over. */
const ADD_SPEND = `UPDATE events SET seq = -seq, at = at - 2 * 3600000; UPDATE events SET seq = -seq * 100;
  INSERT INTO events WITH RECURSIVE calls(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM calls WHERE n < ${MODEL_CALLS / 2})
    SELECT seq - n, at, issue_id, 'spent', 0, json_set(json_remove(json, '$.status', '$.error', '$.session_id', '$.duration_ms'),
      '$.type', 'spent', '$.usage.total_tokens', 1000, '$.cost_usd', 0.01) FROM events, calls WHERE type = 'turn_finished';
  UPDATE records SET json = json_set(json, '$.totals.usage.total_tokens', ${MODEL_CALLS * 1000}, '$.totals.cost_usd', ${MODEL_CALLS * 0.01});
  INSERT INTO events (at, issue_id, type, transcript, json)
    SELECT at, issue_id, 'landing_ended', 0, json_object('type', 'landing_ended', 'state', 'merged', 'commit', NULL)
    FROM events WHERE type = 'run_finished'`;

/** Only the closed issues stay merged, and the hourly sums are what the journal would have made of the copies. */
const SETTLE = `UPDATE events SET json = json_set(json, '$.state', 'closed') WHERE type = 'landing_ended'
    AND issue_id NOT IN (SELECT issue_id FROM records WHERE json ->> '$.issue.state' = 'Done');
  INSERT INTO spend SELECT at - at % 3600000, json ->> 'agent', json ->> 'step', 0, 0, sum(json ->> '$.usage.total_tokens'),
    sum(json ->> 'cost_usd') FROM events WHERE type = 'spent' GROUP BY 1, 2, 3`;

export default function report() {
  return inTempFolder((dir, env) => {
    // In a zone whose hours are not UTC's, a report by the hour cannot use the stored sums.
    const options = { cwd: dir, env: { ...env, TZ: "Asia/Kolkata" }, stdio: "pipe", maxBuffer: 2 ** 28 };
    const rostrum = (...args) => execFileSync(process.execPath, [CLI, ...args], options);
    writeFileSync(join(dir, "WORKFLOW.yaml"), WORKFLOW);
    rostrum("issue", "create", "--title", "A sample");
    rostrum("run");
    const file = join(dir, ".rostrum", "WORKFLOW.db");
    change(file, ADD_SPEND);
    multiply(file, ISSUES);
    change(file, SETTLE);

    const { merged, total_tokens, failures } = JSON.parse(rostrum("report", "--json"));
    if (merged !== ISSUES * 0.8 || total_tokens !== ISSUES * MODEL_CALLS * 1000 || failures[0].count !== ISSUES) {
      throw new Error(`the report has ${merged} merges, ${total_tokens} tokens and ${failures[0].count} failures`);
    }
    const pairs = [
      ["status", "report"],
      ["status --json", "report --json"],
      ["status --json", "report --json --since 24h"],
    ];
    return pairs.flatMap(([yardstick, command]) => {
      // The two take turns, so that a busy machine slows both alike.
      const rounds = Array.from({ length: ROUNDS }, () =>
        [yardstick, command].map((words) => timed(() => rostrum(...words.split(" ")))),
      );
      return [
        { what: yardstick, value: median(rounds.map(([status]) => status)), unit: "ms" },
        { what: command, value: median(rounds.map(([, report]) => report)), unit: "ms" },
        {
          what: `${command}, against ${yardstick}`,
          value: median(rounds.map(([status, report]) => report / status)),
          unit: "times",
          target: { atMost: 3 },
        },
      ];
    });
  });
}
