import { Hono } from "hono";
import { RostrumError } from "../../model/error.ts";
import { type App, errorResponse, route } from "../http.ts";
import { addAccessCheck } from "./access.ts";
import { addBoardRoutes } from "./board.ts";
import { addChangesRoutes } from "./changes.ts";
import { addDaemonRoutes } from "./daemon.ts";
import type { Dependencies } from "./dependencies.ts";
import { addHistoryRoutes } from "./history.ts";
import { addCreationRoutes, addLocalIssueRoutes } from "./local-issues.ts";
import { addSteeringRoutes } from "./steering.ts";

export function createApp(dependencies: Dependencies): App {
  const app: App = new Hono({ strict: false });
  app.onError((error) => errorResponse(error));
  app.notFound(() => errorResponse(new RostrumError("not_found", "there is no such route")));
  // Before the access check: a forge comes through a proxy under any name, and has a signature in place of the token.
  route(app, "POST", "/webhooks/forge", (context) => dependencies.webhook.receive(context));
  // A supervisor has no token. An answer shows that the daemon is not frozen, and tells nothing else.
  route(app, "GET", "/healthz", (context) => context.json({ ok: true }));
  addAccessCheck(app, dependencies);
  addDaemonRoutes(app, dependencies);
  addBoardRoutes(app, dependencies);
  addCreationRoutes(app, dependencies);
  // The second prefix also reaches an issue that is named `state` or `refresh`.
  for (const path of ["/api/v1/:issue", "/api/issues/:issue"]) {
    for (const add of [addSteeringRoutes, addLocalIssueRoutes, addHistoryRoutes, addChangesRoutes])
      add(app, path, dependencies);
  }
  return app;
}
