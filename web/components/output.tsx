import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { plural } from "../format.ts";
import { parseOutput, type Span } from "../parse-output.ts";
import { useUnfolded } from "./use-unfolded.ts";

const FOLDED_LINES = 12;
/** A few lines can be long enough to fill the page. */
const FOLDED_CHARACTERS_PER_LINE = 160;

interface OutputProps {
  readonly text: string;
  /** How many lines stay in view while it is folded. */
  readonly lines?: number;
  /** Names it among all outputs, so that it stays unfolded. */
  readonly id?: string;
}

/** What a program printed, in its colours. Of a long text the end is in view, since that is where errors are. */
export function Output({ text, lines = FOLDED_LINES, id }: OutputProps): JSX.Element | null {
  const [whole, setWhole] = useUnfolded(id);
  const all = useMemo(() => parseOutput(text), [text]);
  if (all.length === 0) return null;
  const last = spansOf(all.slice(-lines));
  const end = lastCharacters(last, lines * FOLDED_CHARACTERS_PER_LINE);
  const folds = all.length > lines || end !== last;
  return (
    <div class="output">
      {folds && (
        <button type="button" class="more" aria-expanded={whole} onClick={() => setWhole(!whole)}>
          {whole ? "Show only the end" : all.length > lines ? `Show all ${plural(all.length, "line")}` : "Show all"}
        </button>
      )}
      <pre>{(whole ? spansOf(all) : end).map(styled)}</pre>
    </div>
  );
}

function spansOf(lines: readonly (readonly Span[])[]): Span[] {
  return lines.flatMap((line, index) => (index === 0 ? line : [{ text: "\n" }, ...line]));
}

/** The same array, if it has no more than `most` characters. */
function lastCharacters(spans: readonly Span[], most: number): readonly Span[] {
  let room = most;
  for (const [index, span] of [...spans.entries()].reverse()) {
    room -= span.text.length;
    if (room >= 0) continue;
    const text = `…${span.text.slice(-room).replace(/^\p{Surrogate}/u, "")}`;
    return [{ ...span, text }, ...spans.slice(index + 1)];
  }
  return spans;
}

function styled({ text, colour, bold }: Span): JSX.Element | string {
  const content = bold ? <b>{text}</b> : text;
  return colour ? <span class={`ink-${colour}`}>{content}</span> : content;
}
