// The escape sequences by which a program colours its output or moves the cursor. Pure, and used by the page too.

/** A control sequence, such as a colour; a string, such as a title or a link's address; or a choice of character set. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is looked for
const CODE = /(\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>]))/;

/** Text and codes by turns, beginning and ending with text. */
export function splitAtCodes(text: string): string[] {
  return text.split(CODE);
}

export function withoutCodes(text: string): string {
  return splitAtCodes(text)
    .filter((_, index) => index % 2 === 0)
    .join("");
}

/** A progress bar draws its line again and again. Each drawing becomes a line, so that none can hide another. */
export function withPlainLineEnds(text: string): string {
  return text.replace(/\r+\n?/g, "\n");
}
