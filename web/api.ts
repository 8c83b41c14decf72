import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../src/model/error.ts";
import type { RostrumEvent } from "../src/model/event.ts";
import { harmless } from "./parse-output.ts";

const TOKEN_KEY = "rostrum-token";

/** Keeps the URL's token for reloads and other tabs. Unlike a cookie, storage is private to this port. */
export function saveToken(): void {
  const given = new URLSearchParams(location.search).get("token");
  if (given) localStorage.setItem(TOKEN_KEY, given);
}

export function token(): string {
  return localStorage.getItem(TOKEN_KEY) ?? "";
}

/** Takes the token out of the address bar, where a shared screen or link would show it. */
export function hideToken(): void {
  if (location.search) history.replaceState(history.state, "", location.pathname + location.hash);
}

export function issuePath(identifier: string): string {
  return `/api/issues/${encodeURIComponent(identifier)}`;
}

/** A GET, or with `body` a POST. An error response throws with the server's message. */
export async function request<T>(path: string, body?: object): Promise<T> {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${encodeURIComponent(token())}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Error("Rostrum does not answer; it may have stopped");
  });
  const answer = JSON.parse(await response.text(), (key, value) =>
    typeof value === "string" ? harmless(key, value) : value,
  );
  if (response.ok) return answer;
  throw new Error(answer.error.message);
}

/** The least time between two requests for one path, however fast events come. */
const THROTTLE_MS = 300;
/** A poll of a remote tracker can change the board without an event. */
const POLL_MS = 5000;
const RECONNECT_MS = 3000;

/** Null stands for events that may have been missed. */
const eventListeners = new Set<(event: RostrumEvent | null) => void>();
const connectionListeners = new Set<(connected: boolean) => void>();

/** Opens the event stream while the tab is in view. Browsers allow few connections, so hidden tabs give theirs up. */
export function openEventStream(): void {
  let source: EventSource | undefined;
  const report = (connected: boolean): void => {
    for (const watcher of connectionListeners) watcher(connected);
  };
  const dispatch = (event: RostrumEvent | null): void => {
    for (const listener of eventListeners) listener(event);
  };
  const connect = (): void => {
    source?.close();
    if (document.hidden) return;
    source = new EventSource(`/api/events?token=${encodeURIComponent(token())}`);
    source.onmessage = ({ data }) => dispatch(JSON.parse(data));
    source.onopen = () => {
      report(true);
      dispatch(null);
    };
    source.onerror = () => {
      report(false);
      // The browser tries again by itself, unless it was refused.
      if (source?.readyState === EventSource.CLOSED) setTimeout(connect, RECONNECT_MS);
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

export function useConnected(): boolean {
  const [connected, setConnected] = useState(true);
  useEffect(() => {
    connectionListeners.add(setConnected);
    return () => void connectionListeners.delete(setConnected);
  }, []);
  return connected;
}

export interface Fetched<T> {
  /** The last good answer, which stays while the server is away. */
  readonly data?: T;
  readonly error?: string;
}

interface LiveOptions<T> {
  /** Whether an event can have changed it. By default, any can. */
  readonly refreshOn?: (event: RostrumEvent) => boolean;
  /** By default, a GET of the path. */
  readonly read?: (before: T | undefined) => Promise<T>;
  /** Also fetch it again every few seconds. */
  readonly polled?: boolean;
}

/** What the API says at `path`, kept up to date. One request is under way at a time. */
export function useLive<T>(path: string, { refreshOn, read, polled }: LiveOptions<T> = {}): Fetched<T> {
  const [fetched, setFetched] = useState<Fetched<T>>({});
  useEffect(() => {
    let data: T | undefined;
    let [stale, busy, gone] = [false, false, false];
    const refresh = async (): Promise<void> => {
      stale = true;
      if (busy) return;
      busy = true;
      while (stale && !gone) {
        stale = false;
        try {
          data = await (read ? read(data) : request<T>(path));
          if (!gone) setFetched({ data });
        } catch (error) {
          if (!gone) setFetched({ data, error: messageOf(error) });
        }
        await new Promise((resolve) => setTimeout(resolve, THROTTLE_MS));
      }
      busy = false;
    };
    const listener = (event: RostrumEvent | null): void => {
      if (event === null || (refreshOn?.(event) ?? true)) void refresh();
    };
    eventListeners.add(listener);
    const timer = polled ? setInterval(() => document.hidden || listener(null), POLL_MS) : undefined;
    listener(null);
    return () => {
      gone = true;
      eventListeners.delete(listener);
      clearInterval(timer);
    };
  }, [path]);
  return fetched;
}

/** The time, once a second. */
export function useNow(): number {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}
