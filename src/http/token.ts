// The token of a tracker or a forge: a fixed one, or what `provider.token_command` last printed.

import { excerpt } from "../model/text.ts";
import { MINUTE_MS } from "../model/time.ts";
import { inShell } from "../process/child.ts";
import { runCommand } from "../process/command.ts";
import type { Env } from "../process/environment.ts";
import { ApiError } from "./errors.ts";

/** A token that is refused for another reason than its age must not have the command run for every request. */
const SHORTEST_RENEWAL_MS = 5000;

export interface Token {
  readonly value: string;
  /** Replaces a value that the service has refused. True if there now is another. Absent for a fixed token. */
  renew?(refused: string): Promise<boolean>;
}

export interface TokenCommand {
  readonly script: string;
  /** Such as `tracker.provider.token_command`, for messages. */
  readonly setting: string;
  readonly cwd: string;
  readonly env: Env;
  readonly signal: AbortSignal;
  /** Hears of each value before it is used, so that it can be blanked wherever it shows. */
  onToken(value: string): void;
}

export async function tokenFrom(command: TokenCommand): Promise<Token> {
  let value = await printedBy(command);
  let renewal: Promise<unknown> = Promise.resolve();
  let renewedAt = Number.NEGATIVE_INFINITY;
  return {
    get value() {
      return value;
    },
    async renew(refused) {
      if (value === refused && performance.now() - renewedAt > SHORTEST_RENEWAL_MS) {
        renewedAt = performance.now();
        renewal = printedBy(command).then((printed) => (value = printed));
      }
      if (value === refused) await renewal;
      return value !== refused;
    },
  };
}

/** What the command wrote to stdout is never quoted, since it may be the token. */
async function printedBy({ script, setting, cwd, env, signal, onToken }: TokenCommand): Promise<string> {
  const { failure, stdout, stderr } = await runCommand(inShell(script, { cwd, env, hidden: [] }), {
    timeoutMs: MINUTE_MS,
    signal,
  });
  const value = stdout.trim();
  if (failure === null && /^[ -~]+$/.test(value)) {
    onToken(value);
    return value;
  }
  const said = excerpt(value === "" ? stderr : stderr.replaceAll(value, "[secret]"));
  const what = failure ?? "must print the token alone, on one line";
  throw new ApiError("tracker_auth", `\`${setting}\` ${what}${said && `: ${said}`}`, { retryable: true });
}
