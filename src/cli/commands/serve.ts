import { openExecutor } from "../../cluster/open.ts";
import { Service } from "../../daemon/service.ts";
import { requireWebhookSecret } from "../../machine/host.ts";
import { RostrumError } from "../../model/error.ts";
import type { Server } from "../../server/server.ts";
import { requireWorkflow, watchWorkflow } from "../../workflow/load.ts";
import { withContext } from "../context.ts";
import { DaemonLog } from "../daemon-log.ts";
import { EXIT, type ExitCode, loadFrom, type Options } from "../options.ts";
import { interruption, print, printJson } from "../terminal.ts";

interface ServeOptions extends Options {
  readonly port?: number;
  readonly logsRoot?: string;
}

export function serve(options: ServeOptions): Promise<ExitCode> {
  const loaded = loadFrom(options);
  const workflow = requireWorkflow(loaded);
  if (workflow.standalone) {
    throw new RostrumError("usage", "this workflow is standalone, so there is nothing to wait for; use `rostrum run`");
  }
  const port = options.port ?? workflow.server.port;
  if (port !== null) requireWebhookSecret(workflow, process.env);
  const signal = interruption();
  return withContext(options, async ({ store }) => {
    const log = new DaemonLog(options.json ?? false, options.logsRoot);
    const unsubscribe = store.journal.subscribe((event) => log.onEvent(event));
    const service = new Service(store, process.env, openExecutor);
    let unwatch: (() => void) | undefined;
    let server: Server | undefined;
    try {
      await service.work(
        loaded,
        signal,
        async () => null,
        async (coordinator) => {
          if (port !== null) {
            const { startServer } = await import("../../server/server.ts");
            server = await startServer(coordinator, { host: workflow.server.host, port }, process.env);
            printAddress(server, options);
          } else if (workflow.server.webhookSecret !== null) {
            coordinator.warn(null, "no webhook can arrive, since no port is served; set `server.port` or `--port`");
          }
          unwatch = watchWorkflow(workflow.file, workflow.overrides, loaded, (changed) => service.reload(changed));
        },
      );
    } finally {
      unwatch?.();
      await server?.close();
      unsubscribe();
      await log.close();
    }
    return EXIT.ok;
  });
}

/** The address holds the token, so it is printed directly and never reaches the log's file. */
function printAddress({ url }: Server, { json }: Options): void {
  if (json) printJson({ time: new Date().toISOString(), level: "info", event: "server_listening", url }, 0);
  else print(`Dashboard: ${url}`);
}
