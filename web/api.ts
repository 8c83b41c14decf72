import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../src/model/error.ts";
import type { RostrumEvent } from "../src/model/event.ts";
import { isReachable, silenceSignal, subscribe } from "./connection.ts";
import { harmless } from "./parse-output.ts";
import { authorization } from "./token.ts";

/** A daemon that answers the connection's checks may still never answer one read. */
const READ_TIMEOUT_MS = 60_000;

type Reply<T> =
  | { readonly ok: true; readonly answer: T }
  | { readonly ok: false; readonly answer: { readonly error: { readonly message: string } } };

export function issuePath(identifier: string): string {
  return `/api/issues/${encodeURIComponent(identifier)}`;
}

/** A GET, or with `body` a POST. An error response throws with the server's message. */
export async function request<T>(path: string, body?: object): Promise<T> {
  // A frozen daemon would carry the action out whenever it woke.
  if (body && !(await isReachable())) throw new Error("Rostrum does not answer, so nothing was sent");
  const reply = await exchange<T>(path, body).catch(() => {
    const unknown = "no answer came, so the result is unknown. Rostrum may still do this; check before you try again";
    throw new Error(body ? unknown : "Rostrum does not answer; it may have stopped");
  });
  if (reply.ok) return reply.answer;
  throw new Error(reply.answer.error.message);
}

/** Throws unless a whole answer came, and in JSON, which a proxy's error is not. */
async function exchange<T>(path: string, body: object | undefined): Promise<Reply<T>> {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { ...authorization(), "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: body ? silenceSignal() : AbortSignal.any([silenceSignal(), AbortSignal.timeout(READ_TIMEOUT_MS)]),
  });
  const answer = JSON.parse(await response.text(), (key, value) =>
    typeof value === "string" ? harmless(key, value) : value,
  );
  return { ok: response.ok, answer };
}

/** The least time between two requests for one path, however fast events come. */
const THROTTLE_MS = 300;
/** A poll of a remote tracker can change the board without an event. */
const POLL_MS = 5000;
/** After a costly read, the next waits this many times as long as it took, which leaves the daemon to its runs. */
const COSTLY_REST_FACTOR = 9;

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
  /** On a large store, the daemon works long for the answer. */
  readonly costly?: boolean;
}

/** What the API says at `path`, kept up to date. One request is under way at a time. */
export function useLive<T>(path: string, { refreshOn, read, polled, costly }: LiveOptions<T> = {}): Fetched<T> {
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
        const began = performance.now();
        let rest = 0;
        try {
          data = await (read ? read(data) : request<T>(path));
          if (!gone) setFetched({ data });
          if (costly) rest = Math.min(READ_TIMEOUT_MS, (performance.now() - began) * COSTLY_REST_FACTOR);
        } catch (error) {
          if (!gone) setFetched({ data, error: messageOf(error) });
        }
        await new Promise((resolve) => setTimeout(resolve, Math.max(THROTTLE_MS, rest)));
      }
      busy = false;
    };
    const listener = (event: RostrumEvent | null): void => {
      if (event === null || (refreshOn?.(event) ?? true)) void refresh();
    };
    const unsubscribe = subscribe(listener);
    const timer = polled ? setInterval(() => document.hidden || listener(null), POLL_MS) : undefined;
    listener(null);
    return () => {
      gone = true;
      unsubscribe();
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
