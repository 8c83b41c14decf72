import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { expect, onTestFinished, test } from "vitest";
import { AccessControl } from "../../src/server/access.ts";
import { createApp } from "../../src/server/routes/app.ts";
import { Webhook } from "../../src/server/webhook.ts";
import { symphony } from "../support/symphony.ts";
import { served, worked } from "./daemon.ts";

const PATH = "/webhooks/forge";
const MB = 1024 * 1024;
const KEY = Buffer.alloc(32, "key");
const SECRET = `whsec_${KEY.toString("base64")}`;
const [SHA1, SHA256] = ["1a".repeat(20), "2b".repeat(32)];
const BODY = `{ "after": "${SHA1}",\r\n"url": "/é/${SHA256.toUpperCase()}", "other": "${"c".repeat(41)}" }`;

const hex = (body, secret = SECRET) => createHmac("sha256", secret).update(body).digest("hex");
const github = (body, secret) => ({ "x-hub-signature-256": `sha256=${hex(body, secret)}` });
const gitlab = (body, key = KEY) => ({
  "webhook-id": "id",
  "webhook-timestamp": "1700000000",
  "webhook-signature": `v1,old v1,${createHmac("sha256", key).update(`id.1700000000.${body}`).digest("base64")}`,
});

/** The routes on a real socket. `looks` has the commits of each delivery that was taken. */
async function listening(secret = SECRET, address = "127.0.0.1") {
  const looks = [];
  const webhook = new Webhook(
    () => secret,
    (commits) => looks.push([...commits]),
  );
  const app = createApp({ webhook, access: new AccessControl(address, address) });
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const begin = (headers, path = PATH) =>
    request({ host: "127.0.0.1", port: server.address().port, method: "POST", path, headers, agent: false }).on(
      "error",
      () => {},
    );
  const statusOf = async (sent) => (await once(sent, "response"))[0].resume().statusCode;
  const send = (headers, body = BODY, path = PATH) => statusOf(begin(headers, path).end(Buffer.from(body)));
  return { looks, server, begin, statusOf, send };
}

test.each([
  ["GitHub's signature", github(BODY)],
  ["Gitea's signature", { "x-gitea-signature": hex(BODY) }],
  ["GitLab's token", { "x-gitlab-token": SECRET }],
  ["GitLab's signature", gitlab(BODY)],
])("a delivery with %s gives its commits", async (_name, headers) => {
  const { send, looks } = await listening();
  expect(await send(headers)).toBe(202);
  expect(looks).toEqual([[SHA1, SHA256]]);
});

test("a form gives its commits too", async () => {
  const { send, looks } = await listening();
  const form = new URLSearchParams({ payload: BODY }).toString();
  expect(await send({ ...github(form), "content-type": "application/x-www-form-urlencoded" }, form)).toBe(202);
  expect(looks).toEqual([[SHA1, SHA256]]);
});

test("a delivery that does not prove the secret starts nothing", async () => {
  const { send, looks } = await listening();
  for (const headers of [
    {},
    github(`${BODY} `),
    github(BODY, "another"),
    { "x-hub-signature-256": "sha256=" },
    { "x-gitea-signature": hex(BODY).slice(0, -2) },
    { "x-gitlab-token": `${SECRET}x` },
    { ...gitlab(BODY), "webhook-timestamp": "1" },
  ]) {
    expect(await send(headers), JSON.stringify(headers)).toBe(403);
  }
  expect(looks).toEqual([]);
});

test("a secret that is not base64 is a token, and never an empty key", async () => {
  const { send } = await listening("пароль");
  expect(await send({ "x-gitlab-token": Buffer.from("пароль").toString("latin1") })).toBe(202);
  expect(await send(gitlab(BODY, Buffer.alloc(0)))).toBe(403);
});

test("with no secret there is no such route", async () => {
  expect(await (await listening(null)).send(github(BODY, ""))).toBe(404);
});

test.each([
  ["127.0.0.1", 403],
  ["0.0.0.0", 401],
])("bound to %s, a delivery may come under any name, and opens no other route", async (address, refusal) => {
  const { send } = await listening(SECRET, address);
  const headers = { ...github(BODY), host: "hooks.example" };
  expect(await send({ ...headers, origin: "https://forge.example" })).toBe(202);
  for (const path of ["/api/v1/refresh", `${PATH}/../../api/v1/refresh`, `${PATH}/more`]) {
    expect(await send(headers, BODY, path), path).toBe(refusal);
  }
});

test("8 MB is taken, and more is refused without waiting for its end", async () => {
  const { send, begin, statusOf } = await listening();
  const full = "a".repeat(8 * MB);
  expect(await send(github(full), full)).toBe(202);
  const [declared, chunked] = [begin({ ...github(full), "content-length": 8 * MB + 1 }), begin(github(full))];
  declared.flushHeaders();
  chunked.write(`${full}a`);
  expect(await Promise.all([declared, chunked].map(statusOf))).toEqual([413, 413]);
});

test("unfinished deliveries hold a bounded amount of memory, and free it when they break off", async () => {
  const { send, begin, server } = await listening();
  const held = [];
  while (held.length < 8) {
    held.push(begin({ ...github(""), "content-length": 8 * MB }));
    held.at(-1).flushHeaders();
    await once(server, "request");
  }
  expect(await send(github(BODY))).toBe(503);
  for (const sent of held) sent.destroy();
  await expect.poll(() => send(github(BODY))).toBe(202);
});

test("a delivery makes the daemon look, and the secret reaches neither an agent nor the log", async () => {
  const where = await symphony('env > "$OUT/env"', {
    polling: { interval_ms: 3_600_000 },
    server: { webhook_secret: "$HOOK" },
    hooks: { before_run: 'echo "it is $HOOK."' },
    tracker: { transitions: { success: "Done" } },
  });
  where.env.HOOK = SECRET;
  const first = where.linear.add();
  const api = await served(where);
  await expect.poll(() => first.state).toBe("Done");
  const second = where.linear.add();
  expect((await api.call("POST", PATH, { headers: github(BODY), body: BODY })).status).toBe(202);
  await expect.poll(() => second.state).toBe("Done");
  const log = JSON.stringify(await where.events());
  expect([where.trace("env"), log]).toEqual([expect.stringContaining("PATH="), expect.stringContaining("it is ")]);
  expect(where.trace("env") + log).not.toContain(SECRET);
});

test("a secret that is not set stops `serve`, and one with no port is warned of", async () => {
  const repo = worked("true", { server: { webhook_secret: "$HOOK" } });
  expect(await repo.rostrum("serve", "--port", "0")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("$HOOK, which is not set"),
  });
  const daemon = await repo.serve();
  await expect.poll(() => daemon.stderr).toContain("no webhook can arrive");
});
