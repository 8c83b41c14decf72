// The time that a report covers, by this machine's calendar.
import { RostrumError } from "./error.ts";
import { HOUR_MS, iso, MINUTE_MS, startOfDay } from "./time.ts";

export const DEFAULT_PERIOD = "7d";

/** Every zone's offset is a multiple of this, so its hours and days begin at one. */
export const QUARTER_HOUR_MS = 15 * MINUTE_MS;
/** The longest day, when the clocks go back. */
const MAX_HOURS = 25;
const MAX_DAYS = 92;

/** The hours or days into which a period is divided. Each lasts until the next one starts. */
export interface Intervals {
  readonly unit: "hour" | "day";
  readonly starts: readonly number[];
}

/** When a period begins. Days and weeks are whole days of which today is the last, so `1d` is today. */
export function startOfPeriod(since: string, now: number): number {
  const start = startOfLength(since === "today" ? "1d" : since, now) ?? startOfDate(since);
  if (start === undefined) {
    const forms = "today, a number of hours, days or weeks, such as 24h, 7d or 2w, or a date, such as 2026-01-31";
    throw new RostrumError("usage", `\`since\` must be ${forms}; got ${JSON.stringify(since.slice(0, 40))}`);
  }
  if (start > now) throw new RostrumError("usage", `\`since\` is ${since}, which is after today, ${dateOf(now)}`);
  return Math.max(0, start);
}

/** The hours of a period no longer than a day, and otherwise its latest days. */
export function intervalsOf(since: number, until: number): Intervals {
  if (until - since > MAX_HOURS * HOUR_MS) {
    const midnights = Array.from({ length: MAX_DAYS }, (_, index) => startOfDay(until, index + 1 - MAX_DAYS));
    const later = midnights.filter((midnight) => midnight > since);
    return { unit: "day", starts: later.length === MAX_DAYS ? later : [since, ...later] };
  }
  const starts = [since];
  for (let time = since - (since % QUARTER_HOUR_MS) + QUARTER_HOUR_MS; time <= until; time += QUARTER_HOUR_MS) {
    if (new Date(time).getMinutes() === 0) starts.push(time);
  }
  return { unit: "hour", starts };
}

export function timeZone(): string | null {
  const name = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  return name && name !== "Etc/Unknown" ? name : null;
}

/** As `2026-01-31T09:00+05:30`. The offset tells apart the two hours that share a name when the clocks go back. */
export function localIso(time: number): string {
  const ahead = -new Date(time).getTimezoneOffset() * MINUTE_MS;
  return `${iso(time + ahead).slice(0, 16)}${ahead < 0 ? "-" : "+"}${iso(Math.abs(ahead)).slice(11, 16)}`;
}

/** As `2026-01-31`. */
export function dateOf(time: number): string {
  const date = new Date(time);
  const parts = [date.getFullYear(), date.getMonth() + 1, date.getDate()];
  return parts.map((part) => String(part).padStart(2, "0")).join("-");
}

function startOfLength(since: string, now: number): number | undefined {
  const [, digits, unit] = /^(\d{1,6})([hdw])$/.exec(since) ?? [];
  const count = Number(digits ?? 0);
  if (count === 0) return undefined;
  return unit === "h" ? now - count * HOUR_MS : startOfDay(now, 1 - count * (unit === "w" ? 7 : 1));
}

function startOfDate(since: string): number | undefined {
  if (!/^\d{4}-\d\d-\d\d$/.test(since)) return undefined;
  const start = new Date(`${since}T00:00`).getTime();
  // `Date` takes 30 February for a day in March.
  return dateOf(start) === since ? start : undefined;
}
