import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Scroll positions are rounded, so the end is not reached exactly. */
const AT_END_PX = 4;

/** Where a reader is: following the end, or at these entries, each so far below the top of the box. */
export type Place = "end" | readonly { readonly id: string; readonly offset: number }[];

export function isAtEnd({ scrollHeight, scrollTop, clientHeight }: HTMLElement): boolean {
  return scrollHeight - scrollTop - clientHeight < AT_END_PX;
}

/**
 * Keeps a reader's place in a scrolling box whose children have `data-entry`, whatever is added above or below.
 * `memory` holds the place while the box is off the page.
 */
export function useReadingPlace(memory: { place: Place }): RefObject<HTMLDivElement | null> {
  const box = useRef<HTMLDivElement>(null);
  const remember = (): void => {
    if (box.current?.isConnected) memory.place = placeIn(box.current);
  };
  // Measured before each change of the page, and before the box leaves it, since a scroll event comes a frame late.
  remember();
  useLayoutEffect(() => remember, [memory]);
  useLayoutEffect(() => {
    const element = box.current;
    if (element === null) return undefined;
    const restore = (): void => goTo(element, memory.place);
    const listening = new AbortController();
    const { signal } = listening;
    restore();
    addEventListener("resize", restore, { signal });
    element.addEventListener("scroll", remember, { signal });
    // Unfolding changes the place without a scroll.
    element.addEventListener("click", () => requestAnimationFrame(remember), { signal });
    return () => listening.abort();
  });
  return box;
}

/** The first entry in view may be gone after a change, so the next ones are noted too. */
function placeIn(box: HTMLElement): Place {
  if (isAtEnd(box)) return "end";
  const entries = [...box.querySelectorAll<HTMLElement>(":scope > [data-entry]")];
  const first = entries.findIndex(({ offsetTop, offsetHeight }) => offsetTop + offsetHeight > box.scrollTop);
  return entries
    .slice(first, first + 5)
    .map(({ dataset, offsetTop }) => ({ id: dataset.entry ?? "", offset: offsetTop - box.scrollTop }));
}

function goTo(box: HTMLElement, place: Place): void {
  const top = place === "end" ? box.scrollHeight - box.clientHeight : scrollTopFor(box, place);
  // Even setting the same position would stop a scroll that is under way.
  if (Math.abs(top - box.scrollTop) >= 1) box.scrollTop = top;
}

function scrollTopFor(box: HTMLElement, place: Exclude<Place, "end">): number {
  for (const { id, offset } of place) {
    const entry = box.querySelector<HTMLElement>(`:scope > [data-entry="${id}"]`);
    if (entry) return entry.offsetTop - offset;
  }
  return box.scrollTop;
}
