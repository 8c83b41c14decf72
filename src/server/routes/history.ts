import * as z from "zod";
import { RostrumError } from "../../model/error.ts";
import { type App, parseInput, route, wholeNumber } from "../http.ts";
import { entryTexts, timelineView } from "../timeline-view.ts";
import { type Dependencies, recordIn } from "./dependencies.ts";

const eventsQuery = z.object({
  after: wholeNumber(0).optional(),
  before: wholeNumber(0).default(Number.MAX_SAFE_INTEGER),
  limit: wholeNumber(1, 1000).default(200),
});

const timelineQuery = z.object({ before: wholeNumber(0).optional() });
const entryPath = z.object({ seq: wholeNumber(1) });

export function addHistoryRoutes(app: App, path: string, { snapshot }: Dependencies): void {
  route(app, "GET", `${path}/timeline`, (context) => {
    const request = { ...parseInput(timelineQuery, context.req.query()), startedAt: performance.timeOrigin };
    return context.json(timelineView(snapshot().store, recordIn(context, snapshot()).issue.id, request));
  });
  route(app, "GET", `${path}/timeline/:seq`, (context) => {
    const { seq } = parseInput(entryPath, context.req.param());
    const { id, identifier } = recordIn(context, snapshot()).issue;
    const texts = entryTexts(snapshot().store, id, seq);
    if (texts === undefined) throw new RostrumError("not_found", `the timeline of ${identifier} has no event ${seq}`);
    return context.json(texts);
  });
  route(app, "GET", `${path}/events`, (context) => {
    const { after, before, limit } = parseInput(eventsQuery, context.req.query());
    const { journal } = snapshot().store;
    const { id } = recordIn(context, snapshot()).issue;
    const events =
      after === undefined ? journal.eventsBefore(before, id, limit) : journal.eventsAfter(after, id, limit);
    return Response.json({ events: events.filter(({ seq }) => seq < before) });
  });
}
