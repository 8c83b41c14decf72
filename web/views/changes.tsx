import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { triggers } from "../../src/model/event-table.ts";
import type { DiffView } from "../../src/server/api/changes.ts";
import type { IssueView } from "../../src/server/api/issue.ts";
import { issuePath, useLive } from "../api.ts";
import { Empty, Loaded, Notice } from "../components/content.tsx";
import { plural } from "../format.ts";
import { type DiffFile, type DiffLine, parseDiff } from "../parse-diff.ts";

/** In a diff with more lines than this, files start closed. */
const MAX_OPEN_LINES = 3000;
const SIGNS = { added: "+", removed: "−", context: "", hunk: "" };

export function Changes({ issue }: { issue: IssueView }): JSX.Element {
  const fetched = useLive<DiffView>(`${issuePath(issue.issue_identifier)}/diff`, {
    // Each request runs git, so only some events cause one.
    refreshOn: (event) => event.issue_id === issue.issue_id && triggers(event, "refresh_diff"),
  });
  const files = useMemo(() => parseDiff(fetched.data?.diff ?? ""), [fetched.data?.diff]);
  const lines = files.flatMap((file) => file.lines);
  return (
    <Loaded fetched={fetched}>
      {({ diff, base }) =>
        files.length === 0 ? (
          <Empty icon="pencil" title="No changes">
            <p>
              {diff === null && issue.workspace.path
                ? "This workspace has no git history to compare with."
                : "What the agent changes appears here, committed or not."}
            </p>
          </Empty>
        ) : (
          <>
            {fetched.error && (
              <Notice tone="bad" title="This diff may be out of date:">
                {fetched.error}
              </Notice>
            )}
            {/^\[… \d+ bytes left out …\]$/m.test(diff ?? "") && (
              <Notice tone="attention" title="The middle of this diff is left out, for its size.">
                Read the branch with git to see all of it.
              </Notice>
            )}
            <p class="diff-summary">
              <b>{plural(files.length, "file")} changed</b>
              <LineCounts lines={lines} />
              <span class="muted">
                since <code>{base?.slice(0, 8)}</code>
              </span>
            </p>
            {files.map((file) => (
              <FilePanel key={file.path} file={file} opened={lines.length <= MAX_OPEN_LINES} />
            ))}
          </>
        )
      }
    </Loaded>
  );
}

function LineCounts({ lines }: { lines: readonly DiffLine[] }): JSX.Element {
  const count = (kind: DiffLine["kind"]): number => lines.filter((line) => line.kind === kind).length;
  return (
    <span class="tally">
      <span class="good">+{count("added")}</span> <span class="bad">−{count("removed")}</span>
    </span>
  );
}

function FilePanel({ file, opened }: { file: DiffFile; opened: boolean }): JSX.Element {
  const [open, setOpen] = useState(opened);
  return (
    <details class="panel file" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code class="file-name">{file.path}</code>
        {file.notes.map((note) => (
          <span key={note} class="chip">
            {note}
          </span>
        ))}
        <LineCounts lines={file.lines} />
      </summary>
      {open &&
        file.lines.map(({ kind, before, after, text }) => (
          <div key={`${before} ${after} ${text}`} class={`line line-${kind}`}>
            <span aria-hidden="true">{before}</span>
            <span aria-hidden="true">{after}</span>
            <span>{SIGNS[kind]}</span>
            <code>{text}</code>
          </div>
        ))}
    </details>
  );
}
