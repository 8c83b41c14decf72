// Where git fetches and pushes, and how it logs in there.
import { ApiError } from "../http/errors.ts";
import type { Token } from "../http/token.ts";
import type { Env } from "../process/environment.ts";
import type { GitRemote } from "./forge.ts";
import { remembered } from "./remembered.ts";

/**
 * A forge's `remote`. `find` asks the API for the address, which shows a wrong name or token as the API's error, clearer than
 * git's. It is asked once, unless the token can expire: only the API's refusal has that renewed.
 */
export function remoteOf(find: () => Promise<string>, user: string, token: Token, env: Env): () => Promise<GitRemote> {
  const url = token.renew ? find : remembered(Number.POSITIVE_INFINITY, find);
  return async () => gitRemote(await url(), { user, password: token.value }, env);
}

/** The login is passed to git as settings in variables, after any that the operator's environment holds. */
export function gitRemote(url: string, { user, password }: { user: string; password: string }, env: Env): GitRemote {
  const settings = [
    // An empty header drops those that the user's own configuration would add.
    [`http.${url}.extraHeader`, ""],
    [`http.${url}.extraHeader`, `Authorization: Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`],
    [`http.${url}.followRedirects`, "false"],
    ["credential.helper", ""],
    // A pre-push hook would see these variables, and an agent may have written it.
    ["core.hooksPath", "/dev/null"],
  ] as const;
  const first = Number(env.GIT_CONFIG_COUNT) || 0;
  const variables = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  const count = `${first + settings.length}`;
  return { url, env: { ...Object.fromEntries(variables), GIT_CONFIG_COUNT: count, GIT_TERMINAL_PROMPT: "0" } };
}

/** The clone address that a forge gave. It must have the API's host and protocol, since git sends the token there. */
export function trustedCloneUrl(given: string, apiUrl: string): string {
  const api = new URL(apiUrl);
  const url = URL.canParse(given) ? new URL(given) : undefined;
  const sameSite = url !== undefined && [url.hostname, `api.${url.hostname}`].includes(api.hostname);
  if (sameSite && url.protocol === api.protocol) return `${url.origin}${url.pathname}`;
  const message = `the repository's address is not on ${api.origin}, so the token is not sent there`;
  throw new ApiError("tracker_response", message);
}
