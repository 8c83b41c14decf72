import { describe, expect, test } from "vitest";
import { fakeAgents } from "../support/fake-agents.ts";
import { inOrder, startModelServer } from "../support/model-server.ts";
import { script, verdict, waitFor } from "../support/project.ts";
import { served, worked } from "./daemon.ts";

const TIME = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
const refused = (status, code) => ({ status, body: { error: { code, message: expect.any(String) } } });

describe("Symphony's API", () => {
  test("the state and an issue have Symphony's shapes, and spend shows by step and in the metrics", async () => {
    const model = await startModelServer((request) =>
      request.prompt.includes("Fails") ? { status: 500 } : inOrder({ shell: "true" }, { hang: true })(request),
    );
    const api = await served(worked("", { agents: { worker: fakeAgents(model).tables.codex } }));
    await api.create("Runs");
    await api.create("Fails");
    const tokens = { input_tokens: 100, output_tokens: 20, total_tokens: 120 };
    await api.reaches("R-1", { running: { tokens, last_message: expect.stringContaining("true") } });
    await api.reaches("R-2", { status: "retrying", until: TIME });

    const running = {
      issue_id: "R-1",
      issue_identifier: "R-1",
      issue_url: null,
      state: "In Progress",
      session_id: expect.stringMatching(/.-./),
      turn_count: 1,
      last_event: expect.any(String),
      last_message: expect.any(String),
      started_at: TIME,
      last_event_at: TIME,
      tokens,
    };
    const error = expect.any(String);
    const retry = { issue_id: "R-2", issue_identifier: "R-2", issue_url: null, attempt: 1, due_at: TIME, error };
    const state = await api.get("/api/v1/state");
    expect(state).toEqual({
      generated_at: TIME,
      counts: { running: 1, retrying: 1 },
      running: [running],
      retrying: [retry],
      codex_totals: { ...tokens, seconds_running: expect.any(Number) },
      rate_limits: expect.toBeOneOf([null, expect.any(Object)]),
      paused: [],
    });
    expect(state.codex_totals.seconds_running).toBeGreaterThan(0);
    expect(await api.get("/api/v1/R-1")).toMatchObject({
      issue_identifier: "R-1",
      issue_id: "R-1",
      status: "running",
      workspace: { path: expect.stringMatching(/\/R-1$/) },
      attempts: { restart_count: 0, current_retry_attempt: 0 },
      running,
      retry: null,
      logs: { codex_session_logs: [{ label: "latest", url: "/api/v1/R-1/events" }] },
      recent_events: expect.arrayContaining([{ at: TIME, event: "turn_started", message: "" }]),
      last_error: null,
      tracked: {},
    });
    expect(await api.get("/api/v1/r-2")).toMatchObject({ running: null, retry, last_error: error });

    const { rows } = await api.get("/api/spend?hours=2");
    expect(rows).toEqual([{ hour: TIME, agent: "worker", step: "execute", cost_usd: 0, cost_known: false, ...tokens }]);
    const metrics = await api.call("GET", "/metrics");
    expect(metrics.headers["content-type"]).toContain("version=0.0.4");
    expect(metrics.body.split("\n")).toEqual(
      expect.arrayContaining([
        'rostrum_issues{lane="running"} 1',
        'rostrum_issues{lane="waiting"} 1',
        'rostrum_runs_total{status="failed"} 1',
        'rostrum_tokens_total{agent="worker",step="execute",kind="input"} 100',
        'rostrum_turn_duration_seconds_count{agent="worker",status="failed"} 1',
        "rostrum_workflow_valid 1",
      ]),
    );
  });

  test("each mistake gets its status and the error envelope", async () => {
    const api = await served(worked("true", { tracker: { kind: "local", required_labels: ["agent"] } }));
    await api.create("Waits");
    for (const [method, path, allow] of [
      ["POST", "/api/v1/state", "GET, HEAD"],
      ["GET", "/api/v1/refresh", "POST"],
      ["DELETE", "/api/v1/R-1", "GET, HEAD"],
      ["POST", "/", "GET, HEAD"],
      ["GET", "/api/v1/R-1/approve", "POST"],
    ]) {
      expect(await api.call(method, path)).toMatchObject({ ...refused(405, "method_not_allowed"), headers: { allow } });
    }
    for (const path of ["/nothing", "/api/v1", "/api/v1/R-1/nothing", "/api/v2/state"]) {
      expect(await api.call("GET", path), path).toMatchObject(refused(404, "not_found"));
    }
    for (const name of ["R-2", "board", "events", "%", "%00", "a%2Fb", "%E2%9C%93"]) {
      expect(await api.call("GET", `/api/v1/${name}`), name).toMatchObject(refused(404, "issue_not_found"));
    }
    for (const path of ["/api/board?limit=0", "/api/spend?hours=x", "/api/events?after=-1"]) {
      expect(await api.call("GET", path), path).toMatchObject(refused(400, "bad_request"));
    }
    const send = (body) => api.call("POST", "/api/issues", { headers: api.authorized, body });
    for (const body of ["{", "[]", "", '{"title":"a","lables":[]}', Buffer.from('{"title":"\xe9"}', "latin1")]) {
      expect(await send(body)).toMatchObject(refused(400, "bad_request"));
    }
    expect(await send('{"title":" "}')).toMatchObject(refused(400, "invalid_issue"));
    expect(await send(" ".repeat(8 * 1024 * 1024 + 1))).toMatchObject(refused(413, "too_large"));
    const unended = { headers: { ...api.authorized, "content-length": 2 ** 40, connection: "close" } };
    expect(await api.call("POST", "/api/issues", { ...unended, body: " ".repeat(8 * 1024 * 1024 + 1) })).toMatchObject(
      refused(413, "too_large"),
    );
    expect(await api.post("/api/v1/R-1/say", { text: "" })).toMatchObject(refused(400, "usage"));
    expect(await api.post("/api/v1/R-1/approve")).toMatchObject(refused(409, "not_steerable"));
    expect(await api.post("/api/v1/R-2/stop")).toMatchObject(refused(404, "issue_not_found"));
    expect((await api.call("HEAD", "/api/events")).status).toBe(200);
  });
});

describe("steering", () => {
  test("a waiting step is rejected with notes, then approved, and the timeline and the diff tell of it", async () => {
    const steps = [
      { fix: { prompt: "Fix {{ issue.title }}" } },
      { docs: { when: "false", run: "true" } },
      { ship: { approve: true, run: "echo shipped" } },
    ];
    const repo = worked(
      'tee -a "$OUT/prompts" > work.txt',
      { steps, workspace: { mode: "worktree" }, hooks: { after_create: "echo made" } },
      {},
      "",
    );
    const api = await served(repo);
    await api.create("the bug");
    await api.reaches("R-1", { status: "awaiting_approval" });
    expect((await api.get("/api/board")).lanes).toMatchObject({ needs_person: { count: 1 }, running: { count: 0 } });
    expect((await api.get("/api/v1/R-1/diff")).diff).toContain("+Fix the bug");

    const rejection = await api.post("/api/v1/R-1/reject", { notes: "Add a test ✓" });
    expect(rejection).toMatchObject({ status: 200, body: { ok: true, issue: "R-1", action: "reject" } });
    await api.reaches("R-1", { status: "awaiting_approval", attempts: { current_retry_attempt: 1 } });
    expect(repo.trace("prompts")).toContain("Add a test ✓");
    expect(await api.post("/api/v1/R-1/approve", { step: "fix" })).toMatchObject(refused(409, "not_steerable"));
    await api.post("/api/v1/R-1/approve", { step: "ship" });
    await api.reaches("R-1", { status: "complete", state: "Review" });

    const { attempts } = await api.get("/api/v1/R-1/timeline");
    const told = attempts.map(({ entries }) => entries.map(({ name, status }) => [name, status].join(" ").trim()));
    const work = ["fix succeeded", "docs skipped", "Asked for approval of ship"];
    expect(told).toEqual([
      ["after_create succeeded", ...work, "Notes for the agent", "Rejected ship, back to fix"],
      [...work, "Approved ship", "ship succeeded", "Run ended succeeded"],
    ]);
    const [, fix, docs] = attempts[0].entries;
    const [turn] = fix.entries;
    expect(docs.detail).toContain("false");
    expect(turn).toMatchObject({
      kind: "turn",
      status: "completed",
      duration_ms: expect.any(Number),
      has_prompt: true,
    });
    const { events } = await api.get(`/api/v1/R-1/events?after=${turn.seq - 1}&limit=1`);
    expect(events).toMatchObject([{ type: "turn_started", prompt: "Fix the bug" }]);
  });

  test("a running issue takes a message, stops, is retried, and goes to done when it is closed", async () => {
    const repo = worked(`cat >> "$OUT/prompts"; ${waitFor("go")}`);
    const api = await served(repo);
    await api.create("Long");
    await api.reaches("R-1", { running: { turn_count: 1 } });
    await api.post("/api/v1/R-1/say", { text: "Mind the gap" });
    await api.reaches("R-1", { queued_messages: ["Mind the gap"] });
    await api.post("/api/v1/R-1/stop");
    await api.reaches("R-1", { status: "stopped" });
    const { attempts } = await api.get("/api/v1/R-1/timeline");
    expect(attempts[0].entries[0]).toMatchObject({ kind: "step", status: "interrupted" });
    await api.post("/api/v1/R-1/retry");
    await api.reaches("R-1", { running: { turn_count: 1 } });
    await repo.rostrum("issue", "move", "R-1", "Canceled");
    await api.reaches("R-1", { status: "inactive" });
    expect((await api.get("/api/board")).lanes.done).toMatchObject({ count: 1, cards: [{ state: "Canceled" }] });

    repo.release("go");
    await repo.rostrum("issue", "move", "R-1", "Todo");
    await api.reaches("R-1", { status: "complete", queued_messages: [] });
    expect(repo.trace("prompts")).toContain("Mind the gap");
  });

  test("a new issue goes through create_review, and one under review does not keep the daemon from exiting", async () => {
    const reviewer = script(
      `if grep -q Slow; then echo > "$OUT/asked"; sleep 600; fi; ${verdict("reject", "Too vague")}`,
    );
    const repo = worked("true", { create_review: "clear", agents: { reviewer } }, { "skills/clear.md": "Judge it." });
    const api = await served(repo);
    expect(await api.post("/api/issues", { title: "Better", labels: ["Bug"] })).toMatchObject({
      status: 201,
      body: { issue: { state: "Draft", labels: ["bug"] }, review: { decision: "reject", notes: "Too vague" } },
    });
    const { cards } = (await api.get("/api/board")).lanes.needs_person;
    expect(cards).toMatchObject([{ status: "draft", detail: "create_review rejected it: Too vague" }]);
    expect((await api.get("/api/workflow")).hooks).toMatchObject([
      { event: "create_review", description: "agent=reviewer (default, from create_review shorthand)" },
    ]);

    const pending = api.create("Slow").catch((error) => error.code);
    await api.open("GET", "/api/events").then((stream) => stream.on("error", () => {}));
    await expect.poll(() => repo.trace("asked")).not.toBe("");
    expect((await api.daemon.kill()).code).toBe(0);
    expect(await pending).toBe("ECONNRESET");
    expect((await repo.json("issue", "show", "R-2")).state).toBe("Draft");
  });
});
