export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** Epoch milliseconds as ISO 8601 text. */
export function iso(time: number): string {
  return new Date(time).toISOString();
}

/** A smaller step does no harm, and cannot be told from a pause between the readings of the two clocks. */
const SMALLEST_STEP_MS = 1000;

/** Gives a function that says how many milliseconds the system's clock has stepped back since its last call, or 0. */
export function watchClock(): () => number {
  let offset = Date.now() - performance.now();
  return () => {
    const before = offset;
    offset = Date.now() - performance.now();
    return before - offset >= SMALLEST_STEP_MS ? Math.round(before - offset) : 0;
  };
}

/** Midnight on this machine's calendar, on the day of `time` or that many days later. */
export function startOfDay(time: number, daysLater = 0): number {
  const date = new Date(time);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + daysLater).getTime();
}
