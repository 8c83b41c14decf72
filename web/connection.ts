// How the page stands with the daemon. A frozen daemon closes no connection, so only asking it again and again can tell.
import { useLayoutEffect, useState } from "preact/hooks";
import type { RostrumEvent } from "../src/model/event.ts";
import type { AccessView } from "../src/server/api/state.ts";
import { authorization, offerTokenInAddress, settleOfferedToken, token } from "./token.ts";

export type Connection =
  | "live"
  /** The daemon answers but refuses the event stream, so the page reads again at each check. */
  | "delayed"
  /** The token is missing or refused, and reading needs none. */
  | "read_only"
  /** The token is missing or refused, and reading needs it too. */
  | "locked"
  | "offline";

const CHECK_EVERY_MS = 2000;
const CHECK_TIMEOUT_MS = 4000;
/** Requests outlast a short stall. While the daemon answers, they may take as long as a review does. */
const GIVE_UP_MS = 8000;

/** Null stands for events that may have been missed. */
type EventListener = (event: RostrumEvent | null) => void;

const eventListeners = new Set<EventListener>();
const watchers = new Set<(connection: Connection) => void>();
let connection: Connection = "offline";
let checking: Promise<Connection> | undefined;
let stream: EventSource | undefined;
let streamRefused = false;
let answeredAt = performance.now();
let silence = new AbortController();

/** Resolves after the first check, when it is known which token to send. */
export async function watchConnection(): Promise<void> {
  offerTokenInAddress();
  const checkIfSeen = (): void => void (document.hidden ? closeStream() : check());
  document.addEventListener("visibilitychange", checkIfSeen);
  // Another tab has stored a new token.
  addEventListener("storage", checkIfSeen);
  setInterval(checkIfSeen, CHECK_EVERY_MS);
  await check();
}

export function useConnection(): Connection {
  const [current, setCurrent] = useState(connection);
  useLayoutEffect(() => {
    watchers.add(setCurrent);
    return () => void watchers.delete(setCurrent);
  }, []);
  return current;
}

/** Gives a function that ends the subscription. */
export function subscribe(listener: EventListener): () => void {
  eventListeners.add(listener);
  return () => void eventListeners.delete(listener);
}

/** Whether the daemon answers. Unless all was well, it is asked again first, since it may just have come back. */
export async function isReachable(): Promise<boolean> {
  return connection === "live" || (await check()) !== "offline";
}

/** Aborts once the daemon has been silent for too long. */
export function silenceSignal(): AbortSignal {
  return silence.signal;
}

function check(): Promise<Connection> {
  checking ??= ask()
    .then(enter)
    .finally(() => {
      checking = undefined;
    });
  return checking;
}

async function ask(): Promise<Connection> {
  const sent = token();
  const access = await fetchAccess().catch(() => undefined);
  if (access === undefined) return "offline";
  settleOfferedToken(access.token_valid);
  if (token() !== sent) return ask();
  if (access.token_valid) return streamRefused ? "delayed" : "live";
  return access.token_required ? "locked" : "read_only";
}

/** Undefined for an answer that is not Rostrum's, such as a proxy's error. */
async function fetchAccess(): Promise<AccessView | undefined> {
  const signal = AbortSignal.timeout(CHECK_TIMEOUT_MS);
  const response = await fetch("/api/access", { headers: authorization(), signal });
  if (response.status === 401) return { token_valid: false, token_required: true };
  return response.ok ? response.json() : undefined;
}

function enter(next: Connection): Connection {
  connection = next;
  for (const watcher of watchers) watcher(next);
  if (next !== "offline") answeredAt = performance.now();
  else if (performance.now() - answeredAt > GIVE_UP_MS) {
    silence.abort();
    silence = new AbortController();
  }
  // Browsers allow few connections, so hidden tabs give theirs up.
  if (next === "offline" || next === "locked" || document.hidden) closeStream();
  else stream ??= openStream();
  return next;
}

function openStream(): EventSource {
  const dispatch: EventListener = (event) => {
    for (const listener of eventListeners) listener(event);
  };
  const source = new EventSource(`/api/events?token=${encodeURIComponent(token())}`);
  source.onmessage = ({ data }) => dispatch(JSON.parse(data));
  source.onopen = () => {
    streamRefused = false;
    dispatch(null);
  };
  source.onerror = () => {
    // The browser closes a stream that was refused, and would reopen one that was cut off, with its old token.
    streamRefused = source.readyState === EventSource.CLOSED;
    closeStream();
    if (streamRefused) dispatch(null);
    else void check();
  };
  return source;
}

function closeStream(): void {
  stream?.close();
  stream = undefined;
}
