import { expect, test } from "vitest";
import { markdown, project, script, waitFor } from "../support/project.ts";
import { served, worked } from "./daemon.ts";

const refusal = (status, code) => ({ status, body: { error: { code } } });

test("an approval holds only for the request that was seen, and the step shows its values without secrets", async () => {
  const secret = "hunter2-hunter2-hunter2";
  const steps = [{ ship: { approve: true, run: `echo {{ issue.title }}; echo >> "$OUT/runs"; ${waitFor("go")}` } }];
  const settings = {
    tracker: { kind: "local" },
    server: { webhook_secret: "$HOOK" },
    agents: { worker: script("true") },
    steps,
  };
  const repo = project({ "WORKFLOW.md": markdown(settings, "") }, { env: { HOOK: secret } });
  const first = await served(repo);
  await first.create(`Use ${secret}`);
  await first.reaches("R-1", { status: "awaiting_approval" });
  const { version, pending_step } = await first.get("/api/v1/R-1");
  expect(pending_step).toMatchObject({ name: "ship", prompt: null, why: null, obstacle: null });
  expect(Object.values(pending_step.env)).toEqual(["Use [secret]"]);

  const both = await Promise.all([1, 2].map(() => first.post("/api/v1/R-1/approve", { version })));
  expect(both.map(({ status }) => status).sort()).toEqual([200, 409]);
  await expect.poll(() => repo.trace("runs")).toBe("\n");
  await first.daemon.kill();
  const api = await served(repo);
  await api.reaches("R-1", { pending_step: { why: expect.stringContaining("was cut off") } });
  for (const [action, body] of Object.entries({ approve: {}, accept: {}, cancel: {}, say: { text: "a" } })) {
    expect(await api.post(`/api/v1/R-1/${action}`, { ...body, version })).toMatchObject(refusal(409, "stale"));
  }
  expect(await api.get("/api/v1/R-1")).toMatchObject({ status: "awaiting_approval", queued_messages: [] });
});

test("a key makes one issue at most, and accept takes only the commit that was seen", async () => {
  const repo = worked("echo done > work.txt");
  const api = await served(repo);
  const create = (title, key) => api.post("/api/issues", { title, key, labels: [" Bug", ""] });
  const cancel = async (key) => (await api.post(`/api/creations/${key}/cancel`)).body;

  expect(await cancel("overtaken")).toEqual({ canceled: true, issue: null });
  expect(await create("Never", "overtaken")).toMatchObject(refusal(409, "not_steerable"));
  const made = await Promise.all([1, 2].map(() => create("Once", "repeated")));
  for (const { body } of made) expect(body).toMatchObject({ issue: { identifier: "R-1" }, differs: false });
  expect((await create("Twice", "repeated")).body).toMatchObject({ issue: { title: "Once" }, differs: true });
  expect(await cancel("repeated")).toMatchObject({ canceled: false, issue: { identifier: "R-1" } });
  expect(await create("Short", "a")).toMatchObject(refusal(400, "bad_request"));
  expect(await api.call("POST", "/api/creations/repeated/cancel")).toMatchObject(refusal(401, "unauthorized"));
  expect(await api.post("/api/v1/R-1/resubmit")).toMatchObject(refusal(409, "not_steerable"));
  expect(await api.post("/api/v1/R-1/edit", { title: " " })).toMatchObject(refusal(400, "invalid_issue"));

  await api.reaches("R-1", { state: "Review", actions: ["accept", "retry", "reject", "say"] });
  const accept = (commit) => api.post("/api/v1/R-1/accept", { commit });
  expect(await accept("main")).toMatchObject(refusal(400, "bad_request"));
  expect(await accept(repo.git("rev-parse", "main"))).toMatchObject(refusal(409, "stale"));
  expect(await accept((await api.get("/api/v1/R-1")).landing.head)).toMatchObject({ status: 200 });
  await api.reaches("R-1", { state: "Done", actions: [], local_actions: ["edit", "comment"] });
  expect(await api.post("/api/v1/R-1/retry")).toMatchObject(refusal(409, "not_steerable"));
  expect(repo.git("show", "main:work.txt")).toBe("done");
});
