import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  Connection,
  type ConnectionOptions,
  defaultPayloadConverter,
  isGrpcServiceError,
  type WorkflowService,
} from "@temporalio/client";
import type { temporal } from "@temporalio/proto";
import { messageOf, OperationError, RostrumError } from "../model/error.ts";
import { LIMITS } from "../model/limits.ts";
import { type Env, variableIn } from "../process/environment.ts";
import { readFileUpTo } from "../process/input.ts";
import type { ClusterSettings } from "../workflow/workflow.ts";

const STATUS = {
  invalid: 3,
  late: 4,
  notFound: 5,
  exists: 6,
  denied: 7,
  exhausted: 8,
  unavailable: 14,
  unauthenticated: 16,
};
const NOT_RETRIED: readonly unknown[] = [STATUS.invalid, STATUS.notFound, STATUS.exists];

const CALL_MS = 5000;
/**
 * Shorter than the heartbeat timeout, so that a worker that was given up has no open poll to be handed the next job.
 */
const POLL_MS = 15_000;
/** How long a failing call is still tried once its caller wants to stop waiting. */
const LAST_TRIES_MS = 3000;
const LONGEST_BACKOFF_MS = 1000;
/** A rate limit refuses some calls and lets others by, so it has no clear end as an outage has. */
const LIMIT_WARNING_MS = 60_000;

type Request<T> = (service: WorkflowService, who: { namespace: string; identity: string }) => Promise<T>;

interface Caller {
  readonly identity: string;
  /** The workflow's folder, for the paths of `tls`. */
  readonly dir: string;
  readonly env: Env;
  warn(message: string, subject?: string): void;
  /** The warning with this subject no longer holds. */
  recovered?(subject: string): void;
}

export function failedWith(error: unknown, status: keyof typeof STATUS): boolean {
  return isGrpcServiceError(error) && error.code === STATUS[status];
}

/** A connection to Temporal's service API, with deadlines and retries. */
export class Temporal {
  readonly #connection: Connection;
  readonly #settings: ClusterSettings;
  readonly #caller: Caller;
  readonly #givenUp = new WeakSet<AbortSignal>();
  #unreachable = false;
  #warnedOfLimitAt = -Infinity;

  private constructor(settings: ClusterSettings, caller: Caller) {
    this.#settings = settings;
    this.#caller = caller;
    this.#connection = connectionTo(settings, caller);
  }

  static async connect(written: ClusterSettings, caller: Caller): Promise<Temporal> {
    const settings = { ...written, address: expanded("address", written.address, caller.env) };
    const temporal = new Temporal(settings, caller);
    try {
      await temporal.call((service, { namespace }) => service.describeNamespace({ namespace }));
      return temporal;
    } catch (error) {
      // A server that is over a limit is there, and the calls that follow are tried again.
      if (failedWith(error, "exhausted")) return temporal;
      await temporal.close();
      throw connectionError(settings, error);
    }
  }

  /** One try. */
  async call<T>(request: Request<T>, ms: number = CALL_MS, signal?: AbortSignal): Promise<T> {
    const connection = this.#connection;
    const who = { namespace: this.#settings.namespace, identity: this.#caller.identity };
    // The client never takes its listener off a signal, so each call gets its own.
    const own = new AbortController();
    const abort = (): void => own.abort();
    signal?.addEventListener("abort", abort);
    try {
      const send = (): Promise<T> => request(connection.workflowService, who);
      return await connection.withAbortSignal(own.signal, () => connection.withDeadline(Date.now() + ms, send));
    } catch (error) {
      if (failedWith(error, "exhausted")) this.#warnOfLimit(error);
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  /** Once `stopWaiting` has aborted this soon gives up, and so do later calls with that signal. */
  async callUntilAnswered<T>(request: Request<T>, stopWaiting: AbortSignal, ms: number = CALL_MS): Promise<T> {
    let failingSince: number | undefined;
    for (let tries = 0; !this.#givenUp.has(stopWaiting); tries++) {
      try {
        const answer = await this.call(request, ms);
        this.#noteAnswer();
        return answer;
      } catch (error) {
        if (!isGrpcServiceError(error) || NOT_RETRIED.includes(error.code)) throw error;
        this.#warnIfUnreachable(error);
        failingSince ??= performance.now() - (failedWith(error, "late") ? ms : 0);
      }
      if (stopWaiting.aborted && performance.now() - failingSince > LAST_TRIES_MS) this.#givenUp.add(stopWaiting);
      else await sleep(Math.min(20 * 2 ** tries, LONGEST_BACKOFF_MS));
    }
    throw new OperationError("cluster_unreachable", `no answer came through Temporal at ${this.#settings.address}`);
  }

  /** The next task of a queue; undefined if there is none for a while, or `signal` aborts. */
  async poll<T extends { taskToken: Uint8Array }>(request: Request<T>, signal: AbortSignal): Promise<T | undefined> {
    if (signal.aborted) return undefined;
    try {
      const task = await this.call(request, POLL_MS, signal);
      this.#noteAnswer();
      return task.taskToken.length > 0 ? task : undefined;
    } catch (error) {
      if (signal.aborted) return undefined;
      this.#warnIfUnreachable(error);
      await sleepUnlessAborted(failedWith(error, "exhausted") ? LONGEST_BACKOFF_MS : LONGEST_BACKOFF_MS / 4, signal);
      return undefined;
    }
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  #warnOfLimit(error: unknown): void {
    if (performance.now() - this.#warnedOfLimitAt < LIMIT_WARNING_MS) return;
    this.#warnedOfLimitAt = performance.now();
    const { address, namespace } = this.#settings;
    const advice = `if this goes on, raise the limits of the namespace \`${namespace}\`, or lower \`max_concurrent_agents\``;
    this.#caller.warn(`Temporal at ${address} refused a call with RESOURCE_EXHAUSTED (${detailsOf(error)}); ${advice}`);
  }

  /** Warns once for each outage. */
  #warnIfUnreachable(error: unknown): void {
    const gone = (["unavailable", "denied", "unauthenticated", "notFound"] as const).some((it) =>
      failedWith(error, it),
    );
    if (!gone || this.#unreachable) return;
    this.#unreachable = true;
    this.#caller.warn(
      `lost touch with Temporal at ${this.#settings.address}, and trying again: ${detailsOf(error)}`,
      "temporal",
    );
  }

  #noteAnswer(): void {
    if (this.#unreachable) this.#caller.recovered?.("temporal");
    this.#unreachable = false;
  }
}

export function sleepUnlessAborted(ms: number, signal: AbortSignal): Promise<void> {
  return sleep(ms, undefined, { signal }).catch(() => {});
}

function connectionTo(settings: ClusterSettings, { dir, env }: Caller): Connection {
  const options = {
    address: settings.address,
    tls: tlsOf(settings, dir),
    apiKey: settings.api_key && expanded("api_key", settings.api_key, env),
    // The client's own retries would outlast a lease, and so would gRPC's usual wait before it connects again.
    interceptors: [],
    channelArgs: { "grpc.initial_reconnect_backoff_ms": 250, "grpc.max_reconnect_backoff_ms": 1000 },
  };
  try {
    return Connection.lazy(options);
  } catch (cause) {
    const advice = "`address` is `host:port`, and the files of `tls` are PEM";
    throw new RostrumError("invalid_cluster", `\`cluster\` cannot be used (${messageOf(cause)}); ${advice}`, { cause });
  }
}

function detailsOf(error: unknown): string {
  return (isGrpcServiceError(error) ? error.details : messageOf(error)).replace(/\s*Resolution note:\s*$/, "").trim();
}

function connectionError({ address, namespace }: ClusterSettings, cause: unknown): RostrumError {
  if (failedWith(cause, "notFound")) {
    const message = `Temporal at ${address} has no namespace \`${namespace}\`; create it, or change \`cluster.namespace\``;
    return new RostrumError("invalid_cluster", message, { cause });
  }
  if (failedWith(cause, "denied") || failedWith(cause, "unauthenticated")) {
    const message = `Temporal at ${address} refused access (${detailsOf(cause)}); check \`cluster.api_key\` and \`cluster.tls\``;
    return new RostrumError("invalid_cluster", message, { cause });
  }
  const message = `cannot reach Temporal at ${address} (${detailsOf(cause)}); start it, or check \`cluster.address\` and \`cluster.tls\``;
  return new OperationError("cluster_unreachable", message, { cause });
}

/** A setting as written, or the value of the `$NAME` that it is. */
function expanded(key: string, written: string, env: Env): string {
  const name = variableIn(written);
  const value = name === undefined ? written : env[name]?.trim();
  if (value) return value;
  throw new RostrumError("invalid_cluster", `\`cluster.${key}\` is $${name}, which is not set; export it`);
}

function tlsOf({ tls }: ClusterSettings, dir: string): ConnectionOptions["tls"] {
  if (typeof tls !== "object") return tls;
  const [ca, crt, key] = (["ca", "cert", "key"] as const).map((name) => {
    const path = tls[name];
    try {
      return path === undefined ? undefined : readFileUpTo(resolve(dir, path), LIMITS.fileBytes);
    } catch (cause) {
      throw new RostrumError("invalid_cluster", `cannot read \`cluster.tls.${name}\`: ${messageOf(cause)}`, { cause });
    }
  });
  if (Boolean(crt) !== Boolean(key)) {
    throw new RostrumError("invalid_cluster", "`cluster.tls` needs both `cert` and `key`, or neither");
  }
  return { serverRootCACertificate: ca, clientCertPair: crt && key && { crt, key } };
}

type Payloads = temporal.api.common.v1.IPayloads;

/** Values as Temporal carries them: bytes as they are, the rest as JSON. */
export function pack(...values: unknown[]): Payloads {
  return { payloads: values.map((value) => defaultPayloadConverter.toPayload(value)) };
}

export function unpack(packed: Payloads | null | undefined): unknown[] {
  return (packed?.payloads ?? []).map((payload) => defaultPayloadConverter.fromPayload(payload));
}
