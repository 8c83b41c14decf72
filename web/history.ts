// What Back and Forward bring back: the reader's place, and the state that the content's length depends on.
import { useState } from "preact/hooks";

/** How far the page is scrolled, and each box that scrolls within it, by the box's label. */
interface Place {
  readonly page: number;
  readonly boxes: Readonly<Record<string, number>>;
}

/** A box that scrolls has both attributes, for the keyboard and for screen readers. */
const BOXES = 'main [tabindex="0"][aria-label]';
/** While any of these is there, more is to come, which may move what is below it. */
const LOADING = '.loading, [aria-busy="true"]';
/** With any of these the reader takes over, and the page must not move under them. */
const READER_EVENTS = ["wheel", "touchstart", "pointerdown", "keydown"];
/** Content that has become shorter never reaches the place. */
const GIVE_UP_MS = 15_000;

let entry = currentEntry();
let restoring: AbortController | undefined;

/** Names the browser's present history entry. Two visits to one address are two entries, each with its own place. */
function currentEntry(): string {
  if (typeof history.state !== "string") history.replaceState(`rostrum-place-${Math.random()}`, "");
  return history.state;
}

function boxesByLabel(): [string, Element][] {
  return [...document.querySelectorAll(BOXES)].map((box) => [box.getAttribute("aria-label") ?? "", box]);
}

function savePlace(): void {
  // A place that has not been reached yet is still the one to come back to.
  if (restoring?.signal.aborted === false) return restoring.abort();
  const boxes = Object.fromEntries(boxesByLabel().map(([label, box]) => [label, box.scrollTop]));
  sessionStorage.setItem(entry, JSON.stringify({ page: scrollY, boxes } satisfies Place));
}

/** Scrolls as near to the place as the content allows, and says whether it got there. */
function scrollToPlace({ page, boxes }: Place): boolean {
  const present = new Map(boxesByLabel());
  const targets = Object.entries(boxes).map(([label, top]) => ({ box: present.get(label), top }));
  targets.push({ box: document.documentElement, top: page });
  for (const { box, top } of targets) box?.scrollTo({ top, behavior: "instant" });
  return targets.every(({ box, top }) => box !== undefined && Math.abs(box.scrollTop - top) < 1);
}

/** The browser would restore a place at once, while the view is still loading and too short to have it. */
export function keepPlaces(): void {
  history.scrollRestoration = "manual";
  addEventListener("pagehide", savePlace);
  // This runs before the router's listener, so the view that is being left is still on the page.
  addEventListener("hashchange", () => {
    savePlace();
    entry = currentEntry();
  });
}

/** Returns to the reader's place in this entry as its content loads. False if the entry is new, and has none. */
export function restorePlace(): boolean {
  const saved = sessionStorage.getItem(entry);
  if (saved === null) return false;
  const place: Place = JSON.parse(saved);
  const ended = new AbortController();
  const attempt = (): void => {
    if (scrollToPlace(place) && !document.querySelector(LOADING)) ended.abort();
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
