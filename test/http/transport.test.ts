import { execFileSync } from "node:child_process";
import dns from "node:dns";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { TLSSocket } from "node:tls";
import { gzipSync } from "node:zlib";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { ApiClients } from "../../src/http/client.ts";
import { startGithub } from "../support/github-server.ts";
import { markdown, project } from "../support/project.ts";
import { scratch } from "../support/scratch.ts";
import { listen } from "../support/tracker-server.ts";

/** Loopback is never proxied, so the servers go by this name. No name server is asked for it. */
const HOST = "tracker.test";

function toLoopback(_name, ...rest) {
  const answer = rest[0].all ? [[{ address: "127.0.0.1", family: 4 }]] : ["127.0.0.1", 4];
  process.nextTick(rest.at(-1), null, ...answer);
}

beforeEach(() => {
  const lookup = vi.spyOn(dns, "lookup").mockImplementation(toLoopback);
  return () => lookup.mockRestore();
});

/** A proxy that leads only to `target`. `tunnel` may answer a CONNECT in its place. */
async function startProxy(target, { tls, tunnel } = {}) {
  const { port } = new URL(target.url);
  const seen = [];
  const note = ({ method, url, headers }) => seen.push({ method, url, headers });
  const server = createServer((incoming, response) => {
    note(incoming);
    const { pathname, search } = new URL(incoming.url);
    const { method, headers } = incoming;
    const onward = request({ host: "127.0.0.1", port, path: pathname + search, method, headers }, (reply) =>
      pipeline(reply, response.writeHead(reply.statusCode, reply.headers), () => {}),
    );
    pipeline(incoming, onward, () => {});
  });
  server.on("connect", (incoming, socket) => {
    note(incoming);
    onTestFinished(() => void socket.destroy());
    socket.on("error", () => {});
    if (tunnel) return tunnel(socket);
    socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
    const near = new TLSSocket(socket, { isServer: true, ...tls });
    pipeline(near, connect(port, "127.0.0.1"), near, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { seen, host: `127.0.0.1:${server.address().port}` };
}

function clientOf(root, env) {
  const shutdown = new AbortController();
  onTestFinished(() => shutdown.abort());
  const service = { name: "Tracker", setting: "tracker.provider", root };
  return Object.assign(new ApiClients(shutdown.signal, env).for(service), { shutdown });
}

const named = ({ url }) => url.replace("127.0.0.1", HOST);

test("a command reaches its tracker through HTTPS_PROXY, which sees its own login and not the token", async () => {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(scratch(), name));
  const subject = ["-subj", `/CN=${HOST}`, "-addext", `subjectAltName=DNS:${HOST}`];
  const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", key];
  execFileSync("openssl", ["req", "-x509", ...newKey, ...subject, "-out", cert], { stdio: "ignore" });
  const server = await startGithub();
  server.add();
  const proxy = await startProxy(server, { tls: { key: readFileSync(key), cert: readFileSync(cert) } });
  const address = new URL(named(server)).host;
  const tracker = { kind: "github", provider: { ...server.tracker.provider, api_url: `https://${address}/api/v3` } };
  const preload = join(scratch({ "dns.cjs": `require("node:dns").lookup = ${toLoopback};` }), "dns.cjs");
  const env = {
    ...server.env,
    HTTPS_PROXY: `http://me:p%40ss@${proxy.host}`,
    NODE_OPTIONS: `--require ${JSON.stringify(preload)}`,
  };
  const files = { "WORKFLOW.md": markdown({ tracker }) };

  const distrusting = await project(files, { env }).rostrum("issue", "list");
  expect(distrusting).toMatchObject({ code: 1, stderr: expect.stringContaining("self-signed certificate") });
  expect(server.requests).toEqual([]);

  const trusting = project(files, { env: { ...env, NODE_EXTRA_CA_CERTS: cert } });
  expect(await trusting.json("issue", "list")).toMatchObject([{ identifier: "GH-1" }]);
  const headers = { "proxy-authorization": `Basic ${btoa("me:p@ss")}` };
  expect(proxy.seen.at(-1)).toMatchObject({ method: "CONNECT", url: address, headers });
  expect(JSON.stringify(proxy.seen)).not.toContain(server.token);
  expect(server.requests[0].headers).not.toHaveProperty("proxy-authorization");
});

test.each([
  [true, (proxy) => ({ HTTP_PROXY: `http://${proxy}` })],
  [true, (proxy) => ({ http_proxy: proxy, NO_PROXY: "other.test,racker.test,tracker.test:1" })],
  [false, (proxy) => ({ HTTPS_PROXY: proxy })],
  [false, (proxy) => ({ HTTP_PROXY: proxy, NO_PROXY: "other.test, tracker.test" })],
  [false, (proxy) => ({ HTTP_PROXY: proxy, no_proxy: ".test" })],
  [false, (proxy) => ({ HTTP_PROXY: proxy, NO_PROXY: "*" })],
])("plain HTTP is proxied (%s) with %s", async (proxied, envWith) => {
  const server = await listen(({ body, query }) => ({ status: 201, body: { body, query } }));
  const proxy = await startProxy(server);
  const client = clientOf(named(server), envWith(proxy.host));
  const sent = { body: { text: "é" }, query: { q: "a&b" } };
  const { status, text } = await client.send({ method: "POST", path: "/x", ...sent });
  expect([status, JSON.parse(text)]).toEqual([201, sent]);
  expect(proxy.seen.map(({ method }) => method)).toEqual(proxied ? ["POST"] : []);
});

test("loopback is never proxied", async () => {
  const server = await listen(() => ({ body: "here" }));
  const proxy = await startProxy(server);
  expect(await clientOf(server.url, { HTTP_PROXY: proxy.host }).send({ path: "" })).toMatchObject({ text: "here" });
  expect(proxy.seen).toEqual([]);
});

test("a proxy's refusal, or a bad address, names the variable and not the password", async () => {
  const server = await listen(() => ({}));
  const root = named(server).replace("http:", "https:");
  const proxy = await startProxy(server, { tunnel: (socket) => socket.end("HTTP/1.1 407 Log in\r\n\r\n") });
  const error = await clientOf(root, { HTTPS_PROXY: `me:hunter2@${proxy.host}` })
    .send({ path: "" })
    .catch((it) => it);
  expect(error).toMatchObject({ code: "tracker_request", message: expect.stringMatching(/HTTPS_PROXY.*407/) });
  expect(error.message).not.toContain("hunter2");
  expect(() => clientOf(root, { https_proxy: "http://me:hunter2@" })).toThrow(
    /^the variable https_proxy must be a proxy's address, such as \S+$/,
  );
});

test("shutdown abandons a tunnel that the proxy never opens", async () => {
  const server = await listen(() => ({}));
  let hungUp = false;
  const tunnel = (socket) => socket.resume().on("end", () => (hungUp = true));
  const proxy = await startProxy(server, { tunnel });
  const client = clientOf(named(server).replace("http:", "https:"), { HTTPS_PROXY: proxy.host });
  const sending = client.send({ path: "" });
  await expect.poll(() => proxy.seen).toHaveLength(1);
  client.shutdown.abort();
  await expect(sending).rejects.toMatchObject({ code: "tracker_request" });
  await expect.poll(() => hungUp).toBe(true);
});

describe.each(["directly", "through a proxy"])("%s", (way) => {
  async function clientFor(answer) {
    const server = await listen(answer);
    const proxy = await startProxy(server);
    return clientOf(named(server), way === "directly" ? {} : { HTTP_PROXY: proxy.host });
  }

  test.each(["identity", "gzip"])(
    "an answer in %s that passes the limit is refused before it ends",
    async (encoding) => {
      let hungUp = false;
      const client = await clientFor((_, response) => {
        const megabyte = Buffer.alloc(1024 * 1024);
        const part = encoding === "gzip" ? gzipSync(megabyte) : megabyte;
        // Zipped, this is over the limit with less than 1 MB sent. Neither answer is ever ended.
        const unfinished = new Readable({ read() {} });
        for (let count = 0; count < 80; count++) unfinished.push(part);
        response.writeHead(200, { "content-encoding": encoding });
        pipeline(unfinished, response, () => (hungUp = true));
        return "hang";
      });
      await expect(client.send({ path: "" })).rejects.toThrow("the answer is over the limit of 64 MB");
      await expect.poll(() => hungUp).toBe(true);
    },
  );

  test.each(["identity", "gzip"])("an answer in %s that breaks off is a failure", async (encoding) => {
    const client = await clientFor((_, response) => {
      response.writeHead(200, { "content-encoding": encoding, "content-length": 100 });
      response.write(Buffer.from([0x1f]), () => response.destroy());
      return "hang";
    });
    await expect(client.send({ path: "" })).rejects.toThrow(/aborted|closed|hang up/);
  });

  test("a redirect is not followed", async () => {
    const client = await clientFor(() => ({ status: 302, headers: { location: "/elsewhere" } }));
    expect(await client.send({ path: "" })).toMatchObject({ status: 302, headers: { location: "/elsewhere" } });
  });
});
