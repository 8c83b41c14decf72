// The gateway and its outbound connections, between clients and servers on loopback.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as httpServer, request } from "node:http";
import { createServer as httpsServer } from "node:https";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { Gateway } from "../../src/sandbox/gateway.ts";
import { parseHostRule } from "../../src/sandbox/hosts.ts";
import { Outbound } from "../../src/sandbox/outbound.ts";
import { scratch } from "../support/scratch.ts";

const trusted = vi.hoisted(() => []);
// Every name stands for loopback, and only the test's own certificates are trusted.
vi.mock("node:dns/promises", () => ({ lookup: async () => [{ address: "127.0.0.1", family: 4 }] }));
vi.mock("node:tls", async (original) => {
  const tls = await original();
  return { ...tls, connect: (options) => tls.connect({ ...options, ca: trusted }) };
});

async function listening(server) {
  const sockets = new Set();
  server.on("connection", (socket) =>
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket))),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const { port } = server.address();
  return { server, sockets, port, host: `127.0.0.1:${port}` };
}

const web = (handler) => listening(httpServer(handler));
const tcp = (handler) => listening(createServer({ allowHalfOpen: true }, handler));
const describeRequest = ({ url, headers }, response) => response.end(JSON.stringify({ url, ...headers }));
/** Answers only once the client has closed its half. */
const echoAtEnd = (socket) => {
  const chunks = [];
  socket.on("data", (chunk) => chunks.push(chunk)).on("end", () => socket.end(Buffer.concat(chunks)));
};

async function gatewayFor(entries, env = {}) {
  const refused = [];
  const gateway = new Gateway(entries.map(parseHostRule), new Outbound(env), (entry) => refused.push(entry));
  onTestFinished(() => gateway.close());
  const { server, port } = await listening(createServer());
  gateway.serve(server);
  const begin = (path, options) => request({ host: "127.0.0.1", port, path, agent: false, ...options });
  const dial = () => connect({ host: "127.0.0.1", port, allowHalfOpen: true }).on("error", () => {});
  return {
    gateway,
    refused,
    begin,
    dial,
    async ask(path, options) {
      const [response] = await once(begin(path, options).end(), "response");
      return { status: response.statusCode, body: await text(response) };
    },
    /** Sends the bytes right behind the request, and closes its half. */
    tunnel: (host, bytes = "") => text(dial().end(`CONNECT ${host} HTTP/1.1\r\n\r\n${bytes}`)),
  };
}

test("an allowed address is reached under its own name, and another is refused and reported", async () => {
  const [allowed, other] = [await web(describeRequest), await web(describeRequest)];
  const { ask, tunnel, refused } = await gatewayFor([allowed.host]);
  const headers = { host: "other.test", "proxy-authorization": "Basic eDp5", connection: "upgrade", upgrade: "h2c" };
  const { body } = await ask(`http://${allowed.host}/a?b`, { headers });
  expect(JSON.parse(body)).toEqual({ url: "/a?b", host: allowed.host, connection: "close" });
  expect(await ask(`http://${other.host}/`)).toEqual({ status: 403, body: expect.stringContaining(other.host) });
  expect(await tunnel(other.host)).toMatch(/^HTTP\/1.1 403 .*sandbox\.hosts/s);
  expect(refused).toEqual([other.host, other.host]);
});

test("granted hosts need their password", async () => {
  const { host } = await web(describeRequest);
  const { gateway, ask } = await gatewayFor([]);
  const statusWith = async (password) =>
    (await ask(`http://${host}/`, { headers: { "proxy-authorization": `Basic ${btoa(`agent:${password}`)}` } })).status;
  expect([await statusWith(gateway.grant([parseHostRule(host)])), await statusWith("wrong")]).toEqual([200, 403]);
});

test("an allowed name that stands for loopback is not followed there", async () => {
  const { port } = await web(describeRequest);
  const { ask, tunnel } = await gatewayFor([`*.example.test:${port}`]);
  expect((await ask(`http://a.example.test:${port}/`)).body).toContain("it stands for 127.0.0.1");
  expect(await tunnel(`a.example.test:${port}`)).toMatch(/^HTTP\/1.1 502 /);
});

test("a tunnel and a forwarded port carry megabytes, and an answer that follows a half-close", async () => {
  const [echo, door] = [await tcp(echoAtEnd), await listening(createServer())];
  const { gateway, tunnel } = await gatewayFor([echo.host]);
  gateway.forward(door.server, { host: "127.0.0.1", port: echo.port });
  const sent = randomBytes(2_000_000).toString("hex");
  expect((await tunnel(echo.host, sent)) === `HTTP/1.1 200 Connection Established\r\n\r\n${sent}`).toBe(true);
  expect((await text(connect(door.port, "127.0.0.1").end(sent))) === sent).toBe(true);
  await expect.poll(() => echo.sockets.size + door.sockets.size).toBe(0);
});

test("bodies stream in both directions, however large", async () => {
  const { host } = await web((incoming, response) => incoming.pipe(response));
  const call = (await gatewayFor([host])).begin(`http://${host}/`, { method: "POST" });
  call.write("first");
  const [response] = await once(call, "response");
  await once(response, "readable");
  expect(String(response.read())).toBe("first");
  const sent = randomBytes(8_000_000);
  call.end(sent);
  expect((await buffer(response)).equals(sent)).toBe(true);
});

test("malformed requests and answers get an error, and the gateway goes on", async () => {
  const answers = {
    "/garbage": "garbage\r\n\r\n",
    "/nothing": "",
    "/status": "HTTP/1.1 042 Odd\r\ncontent-length: 0\r\n\r\n",
    "/switch": "HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: other\r\n\r\n",
    "/half": "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    "/trailer": "HTTP/1.1 200 OK\r\ntrailer: x\r\ncontent-length: 2\r\n\r\nok",
  };
  const { host } = await tcp((socket) =>
    socket.once("data", (line) => socket.end(answers[String(line).split(" ")[1]])),
  );
  const { ask, dial, tunnel, refused } = await gatewayFor([host]);
  expect(await text(dial().end("garbage\r\n\r\n"))).toMatch(/^HTTP\/1.1 400 /);
  for (const target of ["a.test:99999", "*.test:443"]) expect(await tunnel(target)).toMatch(/^HTTP\/1.1 400 /);
  for (const path of ["*", "ftp://a.test/"]) expect((await ask(path)).status).toBe(400);
  for (const path of ["/garbage", "/nothing", "/status", "/switch"])
    expect((await ask(`http://${host}${path}`)).status, path).toBe(502);
  await expect(ask(`http://${host}/half`)).rejects.toThrow();
  expect(await ask(`http://${host}/trailer`)).toEqual({ status: 200, body: "ok" });
  expect(refused).toEqual([]);
});

test("a reset on either side ends the other, and closing the gateway ends all", async () => {
  const silent = await listening(createServer((socket) => socket.resume()));
  const { gateway, dial } = await gatewayFor([silent.host]);
  const [get, tunnel] = [
    `GET http://${silent.host}/ HTTP/1.1\r\nhost: x\r\n\r\n`,
    `CONNECT ${silent.host} HTTP/1.1\r\n\r\n`,
  ];
  async function resetOutside(client) {
    await once(client, "data");
    for (const socket of silent.sockets) socket.resetAndDestroy();
    expect(await once(client, "error")).toMatchObject([{ code: "ECONNRESET" }]);
  }
  for (const [bytes, count, end] of [
    [get.repeat(3), 3, (client) => client.resetAndDestroy()],
    [tunnel, 1, (client) => client.resetAndDestroy()],
    [get.repeat(300), 256, (client) => client.resetAndDestroy()],
    [tunnel, 1, resetOutside],
    [tunnel, 1, () => gateway.close()],
  ]) {
    const client = dial();
    client.write(bytes);
    await expect.poll(() => silent.sockets.size).toBe(count);
    await end(client);
    await expect.poll(() => silent.sockets.size).toBe(0);
  }
});

test("the relay adds the key only below its target, and only as a whole key", async () => {
  const [model, other] = [await web(describeRequest), await web(describeRequest)];
  const { gateway, ask } = await gatewayFor([other.host]);
  const placeholder = gateway.relay({ url: `http://${model.host}/v1`, key: "real-$&" });
  const headers = { authorization: `Bearer ${placeholder}`, "x-api-key": placeholder, "x-note": placeholder };
  expect(JSON.parse((await ask("/v1/messages?a", { headers: { ...headers, host: other.host } })).body)).toMatchObject({
    url: "/v1/messages?a",
    host: model.host,
    authorization: "Bearer real-$&",
    "x-api-key": "real-$&",
    "x-note": placeholder,
  });
  expect(JSON.parse((await ask(`http://${other.host}/v1`, { headers })).body)).toMatchObject(headers);
  const refusals = await Promise.all([
    ...["/", "/v10", "/v1/../a", "/v1/%2e%2e/a", "/v1/..%2fa", `//${other.host}/v1`].map((path) =>
      ask(path, { headers }),
    ),
    ask("/v1", { headers, method: "TRACE" }),
    ask("/v1", { headers: { "x-api-key": `x${placeholder}` } }),
    ask("/v1"),
  ]);
  expect(refusals.map(({ status }) => status)).toEqual(Array(9).fill(403));
  expect((await ask("/v1", { headers: { ...headers, connection: "upgrade", upgrade: "websocket" } })).status).toBe(426);
});

/** A machine's proxy that leads every tunnel to one port, except those for `denied.test`. */
async function machineProxy(port) {
  const proxy = await web(describeRequest);
  const asked = [];
  proxy.server.on("connect", ({ url, headers }, socket) => {
    asked.push(`${url} ${atob(headers["proxy-authorization"].slice(6))}`);
    if (url.startsWith("denied.test")) return socket.end("HTTP/1.1 407 No\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect({ host: "127.0.0.1", port, allowHalfOpen: true }).on("error", () => {})).pipe(socket);
  });
  const address = `http://me:p%40ss@${proxy.host}`;
  return { asked, env: { HTTP_PROXY: address, HTTPS_PROXY: address, NO_PROXY: ".direct.test" } };
}

test("the machine's proxy is used with its login, except for the hosts of NO_PROXY", async () => {
  const { asked, env } = await machineProxy((await tcp(echoAtEnd)).port);
  const { ask, tunnel } = await gatewayFor(["*.test"], env);
  expect(JSON.parse((await ask("http://a.test/b")).body)).toMatchObject({
    url: "http://a.test/b",
    "proxy-authorization": `Basic ${btoa("me:p@ss")}`,
  });
  expect(await tunnel("a.test:443", "hello")).toMatch(/^HTTP\/1.1 200 .*hello$/s);
  expect(await tunnel("denied.test:443")).toContain("this machine's proxy answered 407");
  expect(await tunnel("a.direct.test:443")).toContain("it stands for 127.0.0.1");
  expect(asked).toEqual(["a.test:443 me:p@ss", "denied.test:443 me:p@ss"]);
});

test("over TLS the key goes only to a server whose certificate has the target's name", async () => {
  const cwd = scratch();
  const make =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=model.test";
  execFileSync("openssl", [...make.split(" "), "-addext", "subjectAltName=DNS:model.test"], { cwd, stdio: "pipe" });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(cwd, name)));
  const model = await listening(httpsServer({ key, cert }, describeRequest));
  const { gateway, ask } = await gatewayFor([], (await machineProxy(model.port)).env);
  const call = (url) => ask("/", { headers: { "x-api-key": gateway.relay({ url, key: "real" }) } });
  expect(await call("https://model.test")).toEqual({ status: 502, body: expect.stringMatching(/self.signed/) });
  trusted.push(cert);
  expect(JSON.parse((await call("https://model.test")).body)).toMatchObject({ "x-api-key": "real" });
  for (const url of ["https://other.test", `https://${model.host}`])
    expect(await call(url)).toEqual({ status: 502, body: expect.stringContaining("does not match") });
});
