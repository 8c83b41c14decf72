// The time that a report covers, by this machine's calendar.
import { RostrumError } from "./error.ts";
import { HOUR_MS, startOfDay } from "./time.ts";

export const DEFAULT_PERIOD = "7d";

/** When a period begins. Days and weeks are whole days of which today is the last, so `1d` is today. */
export function startOfPeriod(since: string, now: number): number {
  const start = startOfLength(since, now) ?? startOfDate(since);
  if (start === undefined) {
    const forms = "a number of hours, days or weeks, such as 24h, 7d or 2w, or a date, such as 2026-01-31";
    throw new RostrumError("usage", `\`since\` must be ${forms}; got ${JSON.stringify(since.slice(0, 40))}`);
  }
  if (start > now) throw new RostrumError("usage", `\`since\` is ${since}, which is after today, ${dateOf(now)}`);
  return Math.max(0, start);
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
