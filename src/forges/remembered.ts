import { setNewest } from "../model/grouping.ts";

/** For how long an answer about rights or a repository's settings is used again. */
export const SETTINGS_MS = 5 * 60_000;
const MAX_ANSWERS = 2000;

/** Gives `ask`'s answer to the same arguments again for `ms`, which saves quota. A failure is not remembered. */
export function remembered<Args extends unknown[], T>(
  ms: number,
  ask: (...args: Args) => Promise<T>,
): (...args: Args) => Promise<T> {
  /** The least recently used first. */
  const answers = new Map<string, { readonly at: number; readonly answer: Promise<T> }>();
  return (...args) => {
    const [key, now] = [JSON.stringify(args), Date.now()];
    const known = answers.get(key);
    const entry = known !== undefined && Math.abs(now - known.at) < ms ? known : { at: now, answer: ask(...args) };
    if (entry !== known) entry.answer.catch(() => answers.get(key) === entry && answers.delete(key));
    setNewest(answers, key, entry, MAX_ANSWERS);
    return entry.answer;
  };
}
