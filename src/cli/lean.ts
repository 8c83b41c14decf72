import { setFlagsFromString } from "node:v8";
import type { Journal } from "../store/journal.ts";

/** A young generation that stays small, and is collected without other threads. It saves 20 MB. */
const SMALL_HEAP = "--semi-space-growth-factor=1 --no-parallel-scavenge --no-minor-gc-task";
/** Only the hottest code, such as that which reads a long backlog, repays optimising. Later Nodes lack this flag. */
const LATE_OPTIMISING = process.version.startsWith("v20.") ? "--interrupt-budget=1000000" : "";

/**
 * Sets V8 up for a process that mostly waits. It happens at the first turn, because V8 refuses compiled code that was
 * saved under other flags, and by then what a run needs has been loaded.
 */
export function leanAfterFirstTurn(journal: Journal): void {
  const unfollow = journal.follow(({ type }) => {
    if (type !== "turn_started") return;
    setFlagsFromString(`${SMALL_HEAP} ${LATE_OPTIMISING}`);
    unfollow();
  });
}
