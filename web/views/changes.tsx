import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { EVENTS, triggers } from "../../src/model/event-table.ts";
import { short } from "../../src/model/landing.ts";
import type { ChangedFile, ChangesView } from "../../src/server/api/changes.ts";
import type { IssueView } from "../../src/server/api/issue.ts";
import { issuePath, useLive } from "../api.ts";
import { Empty, Loaded, Notice } from "../components/content.tsx";
import { SegmentedControl } from "../components/segmented-control.tsx";
import { plural, sentence } from "../format.ts";
import { rememberedState } from "../history.ts";
import { type Drafts, useDrafts } from "../review-drafts.ts";
import { FilePanel, LineCounts, panelId } from "./changed-file.tsx";
import { ReviewBar } from "./review.tsx";

/** A file with more changed lines starts closed, and takes nothing from what the others may show. */
const MOST_LINES_OF_AN_OPEN_FILE = 600;
const MOST_OPEN_LINES = 4000;
const MOST_OPEN_FILES = 40;
/** A longer list of files starts closed. */
const MOST_LISTED_FILES = 12;

const SCOPES = [
  ["base", "All changes"],
  ["review", "Since my last review"],
] as const;
type Scope = (typeof SCOPES)[number][0];

const useScope = rememberedState<Scope>();
const useOpenedFiles = rememberedState<ReadonlyMap<string, boolean>>();

export function Changes({ issue }: { issue: IssueView }): JSX.Element {
  const [scope, setScope] = useScope("base");
  const fetched = useLive<ChangesView>(`${issuePath(issue.issue_identifier)}/changes?since=${scope}`, {
    // Each request runs git, so only some events cause one. Files also change with no event at all.
    refreshOn: (event) =>
      event.issue_id === issue.issue_id && (triggers(event, "refresh_diff") || EVENTS[event.type].from === "person"),
    polled: true,
  });
  return (
    <Loaded fetched={fetched}>
      {(changes) => (
        <>
          {fetched.error && (
            <Notice tone="bad" title="These changes may be out of date:">
              {fetched.error}
            </Notice>
          )}
          <Summary changes={changes} scope={scope} onScope={setScope} />
          <Work key={changes.key} issue={issue} changes={changes} scope={scope} />
        </>
      )}
    </Loaded>
  );
}

interface ScopeProps {
  readonly changes: ChangesView;
  readonly scope: Scope;
}

function Summary({ changes, scope, onScope }: ScopeProps & { onScope(scope: Scope): void }): JSX.Element | null {
  const { totals, base, reviewed } = changes;
  if (base === null || (totals.files === 0 && !reviewed)) return null;
  return (
    <div class="diff-summary">
      <p>
        <b>{plural(totals.files, "file")} changed</b> <LineCounts {...totals} />{" "}
        {scope === "base" && (
          <span class="muted">
            since <code>{short(base)}</code>
          </span>
        )}
      </p>
      {reviewed && <SegmentedControl label="Changes to show" value={scope} onChange={onScope} options={SCOPES} />}
    </div>
  );
}

function Work({ issue, changes, scope }: ScopeProps & { issue: IssueView }): JSX.Element {
  const drafts = useDrafts(changes.key);
  return (
    <>
      {changes.files.length === 0 ? (
        <NoChanges changes={changes} scope={scope} />
      ) : (
        <Files issue={issue} changes={changes} drafts={drafts} />
      )}
      <ReviewBar issue={issue} changes={changes} drafts={drafts} />
    </>
  );
}

function NoChanges({ changes: { unavailable }, scope }: ScopeProps): JSX.Element {
  const usual =
    scope === "review"
      ? "the work is as you last reviewed it"
      : "what the agent changes appears here, committed or not";
  return (
    <Empty icon="pencil" title={unavailable ? "The changes cannot be shown" : "No changes"}>
      <p>{sentence(unavailable ?? usual)}</p>
    </Empty>
  );
}

function pathsToOpen(files: readonly ChangedFile[]): Set<string> {
  const paths = new Set<string>();
  let room = MOST_OPEN_LINES;
  for (const { path, added, removed, generated } of files) {
    const lines = added + removed;
    if (generated || lines > Math.min(room, MOST_LINES_OF_AN_OPEN_FILE) || paths.size === MOST_OPEN_FILES) continue;
    room -= lines;
    paths.add(path);
  }
  return paths;
}

function Files({ issue, changes, drafts }: { issue: IssueView; changes: ChangesView; drafts: Drafts }): JSX.Element {
  const { files, totals } = changes;
  const [chosen, setChosen] = useOpenedFiles(new Map());
  const [listed, setListed] = useState(files.length <= MOST_LISTED_FILES);
  const choose = (path: string, open: boolean): void => setChosen(new Map(chosen).set(path, open));
  const usual = pathsToOpen(files);
  for (const { path } of drafts.comments) usual.add(path);

  function goTo(file: ChangedFile): void {
    choose(file.path, true);
    const panel = document.getElementById(panelId(file));
    panel?.querySelector("summary")?.focus({ preventScroll: true });
    panel?.scrollIntoView();
  }

  return (
    <>
      {totals.files > files.length && (
        <Notice tone="attention" title={`Only the first ${plural(files.length, "file")} are shown.`}>
          <code>rostrum diff {issue.issue_identifier}</code> prints them all.
        </Notice>
      )}
      {files.length > 1 && (
        <details class="panel file-list" open={listed} onToggle={(event) => setListed(event.currentTarget.open)}>
          <summary>List of files</summary>
          <ol>
            {listed &&
              files.map((file) => (
                <li key={file.path}>
                  <button type="button" onClick={() => goTo(file)}>
                    <code>{file.path}</code>
                    <span class="muted">{file.status}</span>
                    <LineCounts {...file} />
                  </button>
                </li>
              ))}
          </ol>
        </details>
      )}
      {files.map((file) => (
        <FilePanel
          key={file.path}
          issue={issue}
          file={file}
          drafts={drafts}
          open={chosen.get(file.path) ?? usual.has(file.path)}
          onToggle={(open) => choose(file.path, open)}
        />
      ))}
    </>
  );
}
