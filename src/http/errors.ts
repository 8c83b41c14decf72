import { OperationError, RostrumError } from "../model/error.ts";

/** Programs that use the library see this `name`, and the `tracker_` codes, for a forge's errors too. */
const PUBLIC_NAME = "TrackerError";

type ApiErrorCode =
  | "tracker_auth"
  | "tracker_request"
  | "tracker_status"
  | "tracker_response"
  | "tracker_pagination"
  | "tracker_rate_limited";

/** A request to a tracker or a forge failed. A command that ends with it exits 1. */
export class ApiError extends OperationError {
  override readonly name: string = PUBLIC_NAME;
  /** Whether the same call may succeed later, with nothing changed. */
  readonly retryable: boolean;
  /** When a rate limit ends, in epoch milliseconds. */
  readonly resetAt: number | null;
  /** The reply's status, for a `tracker_status`. */
  readonly status: number | null;

  constructor(
    code: ApiErrorCode,
    message: string,
    details: { retryable?: boolean; resetAt?: number; status?: number } = {},
  ) {
    super(code, message);
    this.status = details.status ?? null;
    this.resetAt = details.resetAt ?? null;
    this.retryable = details.retryable ?? (code === "tracker_request" || code === "tracker_rate_limited");
  }
}

/** A tracker's or a forge's setting is missing or wrong. A command that ends with it exits 2. */
export class ProviderConfigError extends RostrumError {
  override readonly name: string = PUBLIC_NAME;
  readonly retryable = false;
}

/** Whether a call to a tracker or a forge would fail in the same way if it were made again. */
export function isPermanentFailure(error: unknown): error is ApiError | ProviderConfigError {
  return (error instanceof ApiError || error instanceof ProviderConfigError) && !error.retryable;
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** Undefined if the service answers 404. */
export function unlessNotFound<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    return undefined;
  });
}
