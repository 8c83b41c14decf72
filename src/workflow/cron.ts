import { createRequire } from "node:module";
import { messageOf } from "../model/error.ts";
import { cachedBySource } from "../template/cache.ts";

/** When a schedule fires. A null `timezone` is the machine's. */
export interface Timing {
  readonly cron: string;
  readonly timezone: string | null;
}

/** The first time after `after` that the line names, or null if there is none. It throws on a malformed line. */
export function nextTime({ cron, timezone }: Timing, after: number): number | null {
  // Loaded here, so that a workflow without schedules starts no later for it.
  const { Cron }: typeof import("croner") = createRequire(import.meta.url)("croner");
  return new Cron(cron, { timezone: timezone ?? undefined }).nextRun(new Date(after))?.getTime() ?? null;
}

export const isTimezone = cachedBySource((name): boolean => {
  try {
    new Intl.DateTimeFormat("en", { timeZone: name });
    return true;
  } catch {
    return false;
  }
});

/** What is wrong with a cron line, or undefined. */
export function whyNotCron(cron: string, now: number): string | undefined {
  const fields = cron.split(" ").length;
  const form = "minute, hour, day of the month, month and day of the week, as in `0 9 * * MON`";
  if (fields === 6 || fields === 7) return `a cron line has no field for seconds or years; write five: ${form}`;
  // croner takes a text with a colon for a single date.
  if (cron.includes(":") || (fields !== 5 && !/^@\w+$/.test(cron))) return `a cron line has five fields: ${form}`;
  try {
    return nextTime({ cron, timezone: "UTC" }, now) === null
      ? `\`${cron}\` never fires: no date matches it`
      : undefined;
  } catch (error) {
    return `\`${cron}\` is not a cron line: ${messageOf(error).replace(/^CronPattern: /, "")}`;
  }
}
