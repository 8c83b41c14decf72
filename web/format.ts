const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const DOLLARS = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });

export function compact(count: number): string {
  return COMPACT.format(count);
}

export function dollars(amount: number): string {
  return amount > 0 && amount < 0.005 ? "<$0.01" : DOLLARS.format(amount);
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 10_000 ? `${(ms / 1000).toFixed(1)}s` : coarseDuration(ms);
}

/** In whole seconds or coarser, for a running timer. */
export function coarseDuration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m ${seconds % 60}s`;
  return hours < 48 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d`;
}

export function ago(ms: number): string {
  return ms < 60_000 ? "just now" : `${coarseDuration(ms).split(" ")[0]} ago`;
}

export function timeOfDay(time: string | number): string {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : ({ month: "short", day: "numeric" } as const);
  return date.toLocaleString(undefined, { ...day, hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Capitalises one of Rostrum's messages, which start in lower case. */
export function capitalize(text: string): string {
  return text.replace(/^[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());
}

/** One of Rostrum's messages as a whole sentence. */
export function sentence(text: string): string {
  return `${capitalize(text)}.`;
}

/** The line that says what failed, before what it printed. */
export function headOf(failure: string): string {
  return failure.replace(/:?\n.*/s, "");
}

/** `crypto.randomUUID` exists only on loopback and over HTTPS. */
export function randomName(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
