import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../src/model/error.ts";
import type { SearchResults } from "../../src/server/api/board.ts";
import { request } from "../api.ts";
import { Icon } from "../components/icon.tsx";
import { Status } from "../components/status.tsx";
import { plural, sentence } from "../format.ts";
import { issueLink } from "../router.ts";

const SHOWN = 8;
const TYPING_PAUSE_MS = 100;

interface Answer extends SearchResults {
  readonly query: string;
  readonly error?: string;
}

function ask(query: string): Promise<Answer> {
  return request<SearchResults>(`/api/issues?${new URLSearchParams({ q: query, limit: String(SHOWN) })}`).then(
    (results) => ({ ...results, query }),
    (error: unknown) => ({ query, count: 0, issues: [], error: messageOf(error) }),
  );
}

/** A combobox: the focus stays in the box, the arrows choose among the results, and Enter opens one. */
export function IssueSearch(): JSX.Element {
  const [text, setText] = useState("");
  const [open, setOpen] = useState(false);
  const [answer, setAnswer] = useState<Answer>();
  const [chosen, setChosen] = useState(0);
  const query = text.trim();
  useEffect(() => {
    if (query === "" || !open) return setAnswer(undefined);
    let wanted = true;
    const timer = setTimeout(async () => {
      const next = await ask(query);
      if (!wanted) return;
      setAnswer(next);
      setChosen(0);
    }, TYPING_PAUSE_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [query, open]);
  const issues = answer?.issues ?? [];

  async function onKeyDown(event: KeyboardEvent): Promise<void> {
    if (event.isComposing) return;
    if (event.key === "Escape") return open ? setOpen(false) : setText("");
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      setOpen(true);
      if (issues.length > 0) setChosen((chosen + (event.key === "ArrowDown" ? 1 : issues.length - 1)) % issues.length);
    }
    if (event.key !== "Enter" || query === "") return;
    // The results that are shown may be those of fewer letters than have been typed.
    const issue = answer?.query === query ? issues[chosen] : (await ask(query)).issues[0];
    if (issue) location.hash = issueLink(issue.issue_identifier);
    else setOpen(true);
  }

  return (
    <search class="finder">
      <Icon name="search" />
      <input
        role="combobox"
        aria-label="Search issues"
        aria-autocomplete="list"
        aria-controls="found"
        aria-expanded={issues.length > 0}
        aria-activedescendant={issues.length > 0 ? `found-${chosen}` : undefined}
        autocomplete="off"
        placeholder="Search titles, labels, numbers"
        value={text}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setOpen(true);
        }}
        onFocus={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      />
      <div class={answer ? "found panel" : "unseen"}>
        <div id="found" role="listbox" aria-label="Issues found" hidden={issues.length === 0}>
          {issues.map(({ issue_id, issue_identifier, title, status, state, labels }, index) => (
            <a
              key={issue_id}
              id={`found-${index}`}
              role="option"
              aria-selected={index === chosen}
              tabIndex={-1}
              href={issueLink(issue_identifier)}
              // A box that lost the focus would close the list before the click has landed.
              onMouseDown={(event) => event.preventDefault()}
            >
              <span class="found-title">{title}</span>
              <span class="card-line">
                <span>{[issue_identifier, state, ...labels].join(" · ")}</span>
                {status !== "inactive" && <Status of={status} />}
              </span>
            </a>
          ))}
        </div>
        <p aria-live="polite">{answer && summaryOf(answer)}</p>
      </div>
    </search>
  );
}

function summaryOf({ count, issues, error }: Answer): string {
  if (error) return sentence(error);
  if (count === 0) return "No issue has these words in its title, labels or number.";
  return count > issues.length
    ? `${issues.length} of ${plural(count, "issue")}. Add a word to see fewer.`
    : plural(count, "issue");
}
