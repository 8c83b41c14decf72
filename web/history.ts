// What Back and Forward bring back: the reader's place, and the state that the content's length depends on.
import { useState } from "preact/hooks";

/** While any of these is there, more is to come, which may move what is below it. */
const LOADING = '.loading, [aria-busy="true"]';
/** With any of these the reader takes over, and the page must not move under them. */
const READER_EVENTS = ["wheel", "touchstart", "pointerdown", "keydown"];
/** Content that has become shorter never reaches the place. */
const GIVE_UP_MS = 15_000;

let entry = currentEntry();
let hash = location.hash;
let restoring: AbortController | undefined;

/** Names the browser's present history entry. Two visits to one address are two entries, each with its own place. */
function currentEntry(): string {
  if (typeof history.state !== "string") history.replaceState(`rostrum-place-${Math.random()}`, "");
  return history.state;
}

function savePlace(): void {
  // A place that has not been reached yet is still the one to come back to.
  if (restoring?.signal.aborted === false) return restoring.abort();
  sessionStorage.setItem(entry, String(scrollY));
}

/** The browser would restore a place at once, while the view is still loading and too short to have it. */
export function keepPlaces(): void {
  history.scrollRestoration = "manual";
  addEventListener("pagehide", savePlace);
  // This runs before the router's listener, so the view that is being left is still on the page.
  addEventListener("hashchange", () => {
    savePlace();
    entry = currentEntry();
    hash = location.hash;
  });
  // A link to the present address replaces the entry with one that has no name.
  addEventListener(
    "popstate",
    () => location.hash === hash && history.state === null && history.replaceState(entry, ""),
  );
}

/** Returns to the reader's place in this entry as its content loads. False if the entry is new, and has none. */
export function restorePlace(): boolean {
  const saved = sessionStorage.getItem(entry);
  if (saved === null) return false;
  const top = Number(saved);
  const ended = new AbortController();
  const attempt = (): void => {
    scrollTo({ top, behavior: "instant" });
    if (Math.abs(scrollY - top) < 1 && !document.querySelector(LOADING)) ended.abort();
  };
  const observer = new MutationObserver(attempt);
  observer.observe(document.body, { childList: true, subtree: true });
  ended.signal.addEventListener("abort", () => observer.disconnect());
  for (const type of READER_EVENTS) addEventListener(type, () => ended.abort(), { signal: ended.signal });
  setTimeout(() => ended.abort(), GIVE_UP_MS);
  restoring = ended;
  attempt();
  return true;
}

/** Makes a hook like `useState`, whose value belongs to the history entry and comes back with it. */
export function rememberedState<T>(): (initial: T) => [T, (value: T) => void] {
  const values = new Map<string, T>();
  return function useRemembered(initial) {
    const [, setChanged] = useState({});
    const own = entry;
    const set = (value: T): void => {
      values.set(own, value);
      setChanged({});
    };
    return [values.get(own) ?? initial, set];
  };
}
