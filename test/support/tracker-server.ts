import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { onTestFinished } from "vitest";

/** A server on loopback for as long as the test. `answer` gives `{ status, headers, body }`. */
export async function listen(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const bytes = await buffer(incoming);
    const { method, headers } = incoming;
    const url = new URL(`http://${headers.host}${incoming.url}`);
    const body = headers["content-type"] === "application/json" ? JSON.parse(bytes.toString()) : bytes;
    const request = { method, url, path: url.pathname, query: Object.fromEntries(url.searchParams), headers, body };
    requests.push(request);
    const reply = await answer(request, response);
    if (reply === "hang") return;
    request.status = reply.status ?? 200;
    const json = reply.body !== undefined && typeof reply.body !== "string" && !Buffer.isBuffer(reply.body);
    const zipped = json && headers["accept-encoding"]?.includes("gzip");
    response.writeHead(request.status, {
      ...(json && { "content-type": "application/json" }),
      ...(zipped && { "content-encoding": "gzip" }),
      ...reply.headers,
    });
    const content = json ? JSON.stringify(reply.body) : reply.body;
    response.end(zipped ? gzipSync(content) : content);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/**
 * What every scripted tracker has. A test reads and changes the plain objects in `issues`; `service` shows them in one
 * service's shapes. `intercept` may answer a request in the service's place, or give "hang".
 */
export async function startTrackerServer(service) {
  const token = `secret-${randomBytes(12).toString("hex")}`;
  const server = {
    token,
    /** The variables that `tracker` needs. */
    env: { [service.variable]: token },
    issues: [],
    intercept: () => undefined,
    /** The service's own refusal for the rate, until this time in epoch milliseconds. */
    throttled: service.throttled,
    add(fields = {}) {
      const number = server.issues.length + 1;
      const at = new Date(Date.UTC(2026, 0, 1, 0, 0, number)).toISOString();
      const issue = {
        number,
        ...service.names(number),
        title: `Issue ${number}`,
        description: null,
        state: service.firstState,
        labels: [],
        author: "author-1",
        assignee: null,
        blockedBy: [],
        /** The texts that were posted with the token. */
        comments: [],
        /** What others wrote: `{ author, text, record }`, where `record` adds fields in the service's own shape. */
        replies: [],
        createdAt: at,
        updatedAt: at,
        deleted: false,
        ...fields,
      };
      server.issues.push(issue);
      return issue;
    },
    visible: () => server.issues.filter((issue) => !issue.deleted),
  };
  const { url, requests } = await listen(
    async (request, response) => (await server.intercept(request, response)) ?? service.answer(request, server),
  );
  /** `tracker` is the workflow's `tracker:` block. */
  return Object.assign(server, { url, requests, tracker: service.tracker(url) });
}

/** An issue's comments, the oldest first. Those posted with the token come first, in the name of `self`. */
export function commentsOn(issue, self) {
  return [...issue.comments.map((text) => ({ author: self, text })), ...issue.replies].map((comment, index) => ({
    id: index + 1,
    createdAt: new Date(Date.UTC(2026, 0, 2, 0, 0, index)).toISOString(),
    ...comment,
  }));
}

/** Answers with the first of `routes` that matches. A key is a method and a path, with `*` for one part of it. */
export function route(request, prefix, routes) {
  for (const [key, answer] of Object.entries(routes)) {
    const [method, path = ""] = key.split(" ");
    const match = new RegExp(`^${prefix}${path.replaceAll("*", "([^/]+)")}$`).exec(request.path);
    if (method === request.method && match) return answer(...match.slice(1).map(decodeURIComponent));
  }
}

export function secondsUntil(time) {
  return String(Math.ceil((time - Date.now()) / 1000));
}
