import { once } from "node:events";
import { createServer, request } from "node:http";
import { onTestFinished } from "vitest";

/**
 * Passes all to `target`, and lists it in `calls`. Where `answer(call)` gives a status and a body, those are sent
 * instead. Where `hold(call)` gives "request" or "answer", that goes no further, and the call is listed in `held`.
 */
export async function startProxy(target) {
  const proxy = { url: "", calls: [], held: [], answer: (_call) => undefined, hold: (_call) => undefined };
  const server = createServer((incoming, response) => {
    const { method, url, headers } = incoming;
    const call = { method, path: url.split("?")[0] };
    proxy.calls.push(call);
    const [status, body] = proxy.answer(call) ?? [];
    if (status) return void response.writeHead(status).end(body);
    const held = proxy.hold(call);
    if (held === "request") return void proxy.held.push(call);
    const passed = request(target + url, { method, headers }, (answer) => {
      if (held === "answer") proxy.held.push(call);
      else answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(passed.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return Object.assign(proxy, { url: `http://127.0.0.1:${server.address().port}` });
}
