import { withoutCodes } from "./terminal-codes.ts";

/** At most `most` UTF-16 units, the last of them an ellipsis if anything is cut. No character is cut in half. */
export function clip(text: string, most: number): string {
  return text.length <= most ? text : `${text.slice(0, most - 1).replace(/\p{Surrogate}$/u, "")}…`;
}

/** Like `clip`, but it cuts out the middle: a command's error is usually the last thing that it prints. */
export function clipMiddle(text: string, most: number): string {
  if (text.length <= most) return text;
  const start = clip(text, Math.ceil(most / 3));
  return start + text.slice(start.length - most).replace(/^\p{Surrogate}/u, "");
}

/** A failure in brief: its first line says what failed, and the last line of what it quotes says why. */
export function firstAndLastLine(text: string, most: number): string {
  const whole = withoutCodes(text).trim();
  const [firstEnd, lastStart] = [whole.indexOf("\n"), whole.lastIndexOf("\n")];
  if (firstEnd === lastStart) return clipMiddle(whole, most);
  return clipMiddle(`${whole.slice(0, firstEnd)} … ${whole.slice(lastStart).trim()}`, most);
}

/** A secret is blanked only where it is whole, so a cut also takes the word that it falls in, up to this length. */
const LONGEST_WORD = 256;

/** What is left before a cut, without the word that the cut may have split. */
export function withoutLastWord(start: string): string {
  const [word = ""] = /\s\S*$|[\w+/=.~\uFFFD-]+$/.exec(start.slice(-LONGEST_WORD)) ?? [];
  return start.slice(0, start.length - word.length);
}

/** The same for what is left after a cut. */
export function withoutFirstWord(end: string): string {
  const [word = ""] = /^\S*(?=\s)|^[\w+/=.~\uFFFD-]+/.exec(end.slice(0, LONGEST_WORD)) ?? [];
  return end.slice(word.length);
}

/** The start of what an agent or a service said, cleaned up to fit one line of a message. It ends between words. */
export function excerpt(text: string, most = 500): string {
  const read = text.slice(0, 4 * most);
  const line = withoutCodes(read)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trimStart();
  const whole = line.trimEnd();
  if (whole.length <= most && read.length === text.length) return whole;
  return `${withoutLastWord(line.slice(0, most - 1).replace(/\p{Surrogate}$/u, ""))}…`;
}

/** A Markdown code block that nothing in `code` can close. */
export function fenced(code: string, language: string): string {
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${code}\n${fence}`;
}

/** The first few names, for a message. */
export function listed(names: readonly string[], most = 5): string {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

/** Past this, a quotation is cut: GitHub takes 65,536 characters for a whole description. */
const LONGEST_QUOTE = 12_000;

/** In a code block, an agent's words cannot mention people, close issues or run a forge's slash commands. */
export function quoted(text: string): string {
  return fenced(clip(text, LONGEST_QUOTE), "text");
}

/** A title for a commit or a pull request: one line, in which "fixes #7" closes no issue when it is merged. */
export function headline(title: string): string {
  return title
    .replace(/[\p{Cc}\s]+/gu, " ")
    .replace(/\b(clos|fix|resolv|implement|reopen)\w{0,3}:? (?=(issues? )?([\w./-]*[#!]\d|GH-\d|https?:))/gi, "$&ref ");
}

/** One word of a shell command, in which no character has a special meaning. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
