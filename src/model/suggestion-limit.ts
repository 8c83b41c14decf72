// Each unknown name is compared with every known one, so a file with thousands of both would take minutes to check.

const MOST_COMPARISONS = 300_000;

let left = Number.POSITIVE_INFINITY;

/** Runs one synchronous check of a file. Past the limit, its mistakes are still reported, but without suggestions. */
export function limitingSuggestions<T>(check: () => T): T {
  const outer = left;
  left = MOST_COMPARISONS;
  try {
    return check();
  } finally {
    left = outer;
  }
}

/** All of `known`, or past the limit none: the nearest of a part might be the wrong one. */
export function* candidatesAmong<T>(known: Iterable<T>): Generator<T> {
  if (left <= 0) return;
  for (const candidate of known) {
    left--;
    yield candidate;
  }
}
