import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { BoardView } from "../src/server/api/board.ts";
import { useLive } from "./api.ts";
import { ConnectionLabel, ConnectionNotice } from "./components/connection-state.tsx";
import { Loaded } from "./components/content.tsx";
import { Icon, Logo } from "./components/icon.tsx";
import { useConnection } from "./connection.ts";
import { restorePlace } from "./history.ts";
import { useRoute } from "./router.ts";
import { Board } from "./views/board.tsx";
import { IssuePage } from "./views/issue.tsx";
import { NewIssue } from "./views/new-issue.tsx";
import { SpendPage } from "./views/spend.tsx";
import { WorkflowBanner, WorkflowPage } from "./views/workflow.tsx";

const NAMES = { board: "Board", workflow: "Workflow", spend: "Spend" } as const;

export function App(): JSX.Element {
  const route = useRoute();
  const connection = useConnection();
  const [creating, setCreating] = useState(false);
  const fetched = useLive<BoardView>("/api/board", { polled: true });
  const board = fetched.data;
  const name = route.view === "issue" ? route.identifier : NAMES[route.view];
  const needed = board?.needs_person ?? 0;
  const errors = board?.problems.errors ?? 0;
  // With nothing read yet, each view would only repeat the refusal.
  const shutOut = connection === "locked" && !board;
  const create = board?.tracker === "local" ? () => setCreating(true) : undefined;

  const main = useRef<HTMLElement>(null);
  const shown = useRef(name);
  useEffect(() => {
    document.title = `${needed > 0 ? `(${needed}) ` : ""}${name} · Rostrum`;
  }, [name, needed]);
  useLayoutEffect(() => {
    const restored = restorePlace();
    // Another tab of the same issue keeps the keyboard and the page where they are.
    if (shown.current === name) return;
    shown.current = name;
    main.current?.focus({ preventScroll: true });
    if (!restored) scrollTo(0, 0);
  }, [route]);

  const link = (view: keyof typeof NAMES, badge?: JSX.Element | false): JSX.Element => (
    <a href={`#/${view}`} aria-current={route.view === view ? "page" : undefined}>
      {NAMES[view]}
      {badge}
    </a>
  );
  return (
    <>
      <header class="top" aria-busy={!board && !fetched.error}>
        <button type="button" class="button skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <a class="brand" href="#/board">
          <Logo />
          Rostrum
          {board && <span class="project">{board.project}</span>}
        </a>
        <nav aria-label="Views" class="tabs">
          {link("board", needed > 0 && <Badge tone="attention" count={needed} of="waiting for a person" />)}
          {link("workflow", errors > 0 && <Badge tone="bad" count={errors} of="in error" />)}
          {link("spend")}
        </nav>
        <ConnectionLabel connection={connection} />
        {create && (
          <button type="button" class="button primary" onClick={create}>
            <Icon name="plus" /> New issue
          </button>
        )}
      </header>
      <main ref={main} tabIndex={-1}>
        {shutOut && <h1 class="unseen">No access</h1>}
        <ConnectionNotice connection={connection} />
        <WorkflowBanner linked={route.view !== "workflow"} />
        {!shutOut && (
          <>
            {route.view === "board" && (
              <Loaded fetched={fetched}>{(view) => <Board board={view} onCreate={create} />}</Loaded>
            )}
            {route.view === "issue" && (
              <IssuePage key={route.identifier} identifier={route.identifier} tab={route.tab} />
            )}
            {route.view === "workflow" && <WorkflowPage />}
            {route.view === "spend" && <SpendPage />}
          </>
        )}
      </main>
      {creating && <NewIssue onClose={() => setCreating(false)} />}
    </>
  );
}

function Badge({ tone, count, of }: { tone: string; count: number; of: string }): JSX.Element {
  return (
    <span class={`badge ${tone}`}>
      {count}
      <span class="unseen"> {of}</span>
    </span>
  );
}
