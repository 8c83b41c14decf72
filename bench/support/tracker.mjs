import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

/** Speaks Codex's protocol, and closes its issue in this tracker. */
export const AGENT = `'${fileURLToPath(new URL("agent.sh", import.meta.url))}'`;

/** Just enough of Linear for reading issues, and `/close/ID` for the agent. `drained` gives the time of the last close. */
export async function startTracker(count) {
  const issues = Array.from({ length: count }, (_, index) => ({
    id: `B-${index + 1}`,
    identifier: `B-${index + 1}`,
    number: index + 1,
    title: `Issue ${index + 1}`,
    state: { name: "Todo" },
  }));
  const tracker = { issues, requests: 0, repeats: 0 };
  let open = count;
  let onDrained;
  tracker.drained = new Promise((resolve) => {
    onDrained = resolve;
  });

  function close(id) {
    const { state } = issues[Number(id.slice(2)) - 1];
    if (state.name === "Done") tracker.repeats++;
    else if (--open === 0) onDrained(performance.now());
    state.name = "Done";
  }

  function page({ filter, first, after }) {
    const wanted = ({ id, state }) =>
      filter.id ? filter.id.in.includes(id) : filter.state.or.some(({ name }) => name.eqIgnoreCase === state.name);
    const rest = issues.slice(Number(after ?? 0)).filter(wanted);
    const nodes = rest.slice(0, first);
    return { nodes, pageInfo: { hasNextPage: rest.length > first, endCursor: String(nodes.at(-1)?.number) } };
  }

  async function answer(request) {
    if (request.method === "GET") return close(request.url.slice("/close/".length));
    tracker.requests++;
    return JSON.stringify({ data: { issues: page((await json(request)).variables) } });
  }

  const server = createServer((request, response) => void answer(request).then((body) => response.end(body)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(tracker, { port: server.address().port, stop: () => server.close().closeAllConnections() });
}
