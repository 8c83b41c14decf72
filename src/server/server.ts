import { once } from "node:events";
import { createServer, type Server as HttpServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Coordinator } from "../daemon/coordinator.ts";
import { serverTokenOf, webhookSecretOf } from "../machine/host.ts";
import { codeOf, messageOf, RostrumError } from "../model/error.ts";
import type { Env } from "../process/environment.ts";
import { AccessControl } from "./access.ts";
import { BackgroundTasks } from "./background-tasks.ts";
import { ChangeReader } from "./change-reader.ts";
import { LiveStats } from "./daemon-snapshot.ts";
import { EventStreams } from "./event-stream.ts";
import { DENY_ALL_POLICY, errorResponse } from "./http.ts";
import { IssueIndex } from "./issue-index.ts";
import { LocalIssueRequests } from "./local-issue-requests.ts";
import { Metrics } from "./metrics.ts";
import { createApp } from "./routes/app.ts";
import { Webhook } from "./webhook.ts";

export interface Server {
  /** The dashboard's address, with the token unless that is the user's own, which must not reach a supervisor's log. */
  readonly url: string;
  /** Closes every connection, and ends what requests have started. */
  close(): Promise<void>;
}

interface Address {
  readonly host: string;
  readonly port: number;
}

const STALLED_READER_MS = 10_000;

const HEADERS = {
  "Cache-Control": "no-store",
  "Content-Security-Policy": DENY_ALL_POLICY,
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
};

export async function startServer(coordinator: Coordinator, wanted: Address, env: Env): Promise<Server> {
  const fixedToken = serverTokenOf(coordinator.context.workflow, env);
  const http = createServer();
  const bound = await listen(http, wanted);
  const { journal } = coordinator.context.store;
  const access = new AccessControl(wanted.host, bound.address, fixedToken);
  journal.redactSecrets([access.token]);

  const reattached = journal.records("running").map(({ issue }) => issue.id);
  const stats = new LiveStats(reattached, Date.now());
  const index = new IssueIndex(coordinator.context.store);
  const metrics = new Metrics();
  const streams = new EventStreams(journal, STALLED_READER_MS);
  const tasks = new BackgroundTasks(env);
  const localIssues = new LocalIssueRequests(env);
  const warn = (error: unknown): void => coordinator.warn(null, `the dashboard's server: ${messageOf(error)}`);
  const unsubscribe = journal.subscribe((event) => {
    // This runs inside a run's own write, which must not fail for the dashboard's sake.
    try {
      index.onEvent(event);
      streams.notify();
      stats.onEvent(event);
      metrics.onEvent(event);
    } catch (error) {
      warn(error);
    }
  });

  const app = createApp({
    access,
    tasks,
    changes: new ChangeReader(tasks),
    localIssues,
    env,
    metrics,
    streams,
    webhook: new Webhook(
      () => webhookSecretOf(coordinator.context.workflow, env),
      (commits) => coordinator.lookNow(commits),
    ),
    snapshot: () => ({
      ...coordinator.context,
      scheduler: coordinator.state,
      stats,
      index,
      spentToday: coordinator.spentToday,
      now: Date.now(),
    }),
    pollNow: () => coordinator.pollNow(),
  });
  const answer = getRequestListener(app.fetch, {
    // The trackers' clients share these globals.
    overrideGlobalObjects: false,
    errorHandler: (error) => errorResponse(new RostrumError("bad_request", messageOf(error))),
  });
  http.on("error", warn).on("request", (request, response) => {
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    answer(request, response).catch(() => response.destroy());
  });

  return {
    url: `http://${reachableAt(bound)}/${fixedToken === null ? `?token=${access.token}` : ""}`,
    async close(): Promise<void> {
      unsubscribe();
      http.close();
      http.closeAllConnections();
      await Promise.all([tasks.end(), localIssues.end()]);
    },
  };
}

async function listen(http: HttpServer, { host, port }: Address): Promise<AddressInfo> {
  await once(http.listen(port, host), "listening").catch((cause: unknown) => {
    if (codeOf(cause) === "EADDRINUSE") {
      const advice = "choose another with `--port` or `server.port` (0 takes a free one)";
      throw new RostrumError("port_in_use", `port ${port} of ${host} is already in use; ${advice}`, { cause });
    }
    const advice = "check `server.host` and the port";
    throw new RostrumError("cannot_listen", `cannot listen on ${host}:${port} (${messageOf(cause)}); ${advice}`, {
      cause,
    });
  });
  const bound = http.address();
  if (bound === null || typeof bound === "string") throw new Error("a TCP server has no address");
  return bound;
}

/** A browser cannot open a wildcard address. */
function reachableAt({ address, port }: AddressInfo): string {
  if (address === "0.0.0.0" || address === "::") return `127.0.0.1:${port}`;
  return `${isIPv6(address) ? `[${address}]` : address}:${port}`;
}
