import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { served, worked } from "./daemon.ts";

const CHANGES = ["approve", "reject", "review", "say", "stop", "retry"].flatMap((action) => [
  `/api/v1/R-1/${action}`,
  `/api/issues/R-1/${action}`,
]);
const READS = [
  "/metrics",
  "/api/v1/state",
  "/api/v1/R-1",
  "/api/v1/R-1/diff",
  "/api/v1/R-1/changes",
  "/api/board",
  "/api/workflow",
];

test("on loopback, changes need the token, other sites are refused, and the token is kept nowhere", async () => {
  const repo = worked('env > "$OUT/env"', { hooks: { before_run: 'env > "$OUT/hook-env"' } });
  const api = await served(repo, ["--port", "0", "--json", "--logs-root", repo.out]);
  const status = async (method, path, headers) => (await api.call(method, path, { headers })).status;
  const lines = api.daemon.stdout.trim().split("\n").map(JSON.parse);
  expect(lines).toContainEqual(expect.objectContaining({ event: "server_listening", url: api.url }));
  expect(api.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[\w-]{32}$/);
  await api.create("One");
  await api.reaches("R-1", { status: "complete" });

  const wrong = [
    {},
    { authorization: "Bearer " },
    { authorization: `Bearer ${api.token}x` },
    { cookie: `token=${api.token}` },
  ];
  for (const path of [...CHANGES, "/api/issues"]) {
    for (const headers of wrong) expect(await status("POST", path, headers), path).toBe(401);
  }
  for (const path of READS) expect(await status("GET", path), path).toBe(200);
  expect((await api.call("GET", "/api/access")).body).toEqual({ token_valid: false, token_required: false });
  expect(await status("POST", `/api/v1/R-1/approve?token=${api.token}`)).toBe(409);
  expect(await status("POST", "/api/v1/refresh")).toBe(202);

  for (const headers of [
    { host: `site.example:${api.port}` },
    { host: "127.0.0.1.site.example" },
    { origin: "https://site.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { "sec-fetch-site": "cross-site", "sec-fetch-dest": "image" },
  ]) {
    expect(await status("GET", "/api/v1/state", headers), JSON.stringify(headers)).toBe(403);
    expect(await status("POST", "/api/v1/refresh", headers)).toBe(403);
    expect(await status("POST", "/api/v1/R-1/retry", { ...headers, ...api.authorized })).toBe(403);
  }
  for (const host of ["localhost:8080", `[::1]:${api.port}`]) {
    expect(await status("GET", "/api/v1/state", { host, origin: `http://${host}` })).toBe(200);
  }
  expect((await api.call("GET", "/api/v1/state")).headers).toMatchObject({
    "content-security-policy": expect.stringContaining("default-src 'none'"),
    "x-content-type-options": "nosniff",
  });

  await api.post("/api/v1/R-1/say", { text: `See ${api.url}` });
  const { stderr } = await api.daemon.kill();
  const state = join(repo.dir, ".git", "rostrum");
  const kept = [...readdirSync(state).map((name) => readFileSync(join(state, name), "latin1")), stderr].join();
  expect(kept).toContain("?token=[secret]");
  for (const text of [kept, repo.trace("env"), repo.trace("hook-env"), repo.trace("rostrum.log")]) {
    expect(text).not.toBe("");
    expect(text.includes(api.token)).toBe(false);
  }
});

test("off loopback every route needs the token, and a port in use is a clear error", async () => {
  const api = await served(worked("true", { server: { host: "0.0.0.0", port: 0 } }), []);
  await api.create("One");
  for (const path of ["/", "/nothing", "/api/events", ...READS]) {
    expect(await api.call("GET", path), path).toMatchObject({ status: 401, body: { error: { code: "unauthorized" } } });
  }
  expect((await api.call("POST", "/api/v1/refresh")).status).toBe(401);
  const asBrowser = (path) => api.call("GET", path, { headers: { accept: "text/html" } });
  expect(await asBrowser("/")).toMatchObject({ status: 401, body: expect.stringContaining("<script") });
  expect(await asBrowser("/api/board")).toMatchObject({ status: 401, body: { error: { code: "unauthorized" } } });
  expect(await api.get("/api/access")).toEqual({ token_valid: true, token_required: true });
  const headers = { ...api.authorized, host: "box.example" };
  expect(await api.call("GET", "/api/board", { headers })).toMatchObject({ body: { token_required: true } });
  expect(
    (await api.call("GET", "/api/board", { headers: { ...headers, origin: "http://other.example" } })).status,
  ).toBe(403);

  const second = await worked("true", { server: { host: "0.0.0.0", port: 0 } }).rostrum("serve", "--port", api.port);
  expect(second.code).toBe(2);
  expect(second.stderr).toContain(`error: port ${api.port} of 0.0.0.0 is already in use; choose another`);
});
