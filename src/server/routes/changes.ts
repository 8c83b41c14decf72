import type { DiffView } from "../api/changes.ts";
import { type App, route } from "../http.ts";
import { type Dependencies, recordIn } from "./dependencies.ts";

export function addChangesRoutes(app: App, path: string, { tasks, snapshot }: Dependencies): void {
  route(app, "GET", `${path}/diff`, async (context) => {
    const { workspace } = recordIn(context, snapshot());
    const diff = workspace && (await tasks.diff(snapshot(), workspace));
    return context.json({ branch: workspace?.branch ?? null, base: workspace?.base ?? null, diff } satisfies DiffView);
  });
}
