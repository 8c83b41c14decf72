import * as z from "zod";
import { type App, parseInput, route, wholeNumber } from "../http.ts";
import { timelineView } from "../timeline-view.ts";
import { type Dependencies, recordIn } from "./dependencies.ts";

const eventsQuery = z.object({
  after: wholeNumber(0).optional(),
  before: wholeNumber(0).default(Number.MAX_SAFE_INTEGER),
  limit: wholeNumber(1, 1000).default(200),
});

export function addHistoryRoutes(app: App, path: string, { snapshot }: Dependencies): void {
  route(app, "GET", `${path}/timeline`, (context) =>
    context.json(timelineView(snapshot().store, recordIn(context, snapshot()).issue.id)),
  );
  route(app, "GET", `${path}/events`, (context) => {
    const { after, before, limit } = parseInput(eventsQuery, context.req.query());
    const { journal } = snapshot().store;
    const { id } = recordIn(context, snapshot()).issue;
    const events =
      after === undefined ? journal.eventsBefore(before, id, limit) : journal.eventsAfter(after, id, limit);
    return Response.json({ events: events.filter(({ seq }) => seq < before) });
  });
}
