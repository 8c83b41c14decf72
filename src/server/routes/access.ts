import { codeOf } from "../../model/error.ts";
import type { AccessView } from "../api/state.ts";
import { type App, errorResponse, pageResponse, route } from "../http.ts";
import type { Dependencies } from "./dependencies.ts";

/** Guards every route that is added after this call. */
export function addAccessCheck(app: App, { access }: Dependencies): void {
  app.use(async ({ req }, next) => {
    try {
      access.checkRequest(req);
    } catch (error) {
      const isBrowser = req.path === "/" && req.header("accept")?.includes("text/html");
      if (codeOf(error) !== "unauthorized" || !isBrowser) throw error;
      // The page holds no data. It may have a good token in its storage, and otherwise says how to get one.
      const page = await pageResponse();
      const { status, headers } = errorResponse(error, Object.fromEntries(page.headers));
      return new Response(page.body, { status, headers });
    }
    return next();
  });
  route(app, "GET", "/api/access", (context) =>
    context.json({ token_valid: access.hasToken(context.req), token_required: access.exposed } satisfies AccessView),
  );
}
