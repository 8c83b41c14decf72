// The token is kept in the browser's storage, for reloads and other tabs. Unlike a cookie, that is private to this port.
const KEY = "rostrum-token";

/**
 * The address's token waits in this tab's own storage until the server has judged it, which may take past a reload. An
 * old link must not replace a token that works.
 */
export function offerTokenInAddress(): void {
  // In a token a plus sign is itself, and not a space.
  const given = new URLSearchParams(location.search.replaceAll("+", "%2B")).get("token");
  if (given) sessionStorage.setItem(KEY, given);
}

/** The token to send; empty if there is none. */
export function token(): string {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? "";
}

export function authorization(): Record<string, string> {
  // A header takes no other characters, and no true token has them.
  return { Authorization: `Bearer ${token().replace(/[^!-~]/g, "?")}` };
}

/** Keeps or drops the address's token, and takes it out of the address bar, where a shared screen would show it. */
export function settleOfferedToken(isValid: boolean): void {
  const offered = sessionStorage.getItem(KEY);
  if (offered === null) return;
  if (isValid || localStorage.getItem(KEY) === null) localStorage.setItem(KEY, offered);
  sessionStorage.removeItem(KEY);
  history.replaceState(history.state, "", location.pathname + location.hash);
}
