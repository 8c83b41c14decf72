// What a person does to all work at once: pause it, resume it, and retry what is parked.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../../src/model/error.ts";
import type { BoardView, ParkedIssue, RetryResult } from "../../src/server/api/board.ts";
import { request } from "../api.ts";
import { type Fields, FormDialog } from "../components/form-dialog.tsx";
import { Icon } from "../components/icon.tsx";
import type { Tone } from "../components/status.tsx";
import { capitalize, plural, sentence } from "../format.ts";
import { useSettled } from "../use-action.ts";

/** What came of a request, where the board itself does not show it. */
export interface Outcome {
  readonly tone: Tone;
  readonly title: string;
  readonly detail?: string;
}

interface Props {
  readonly board: BoardView;
  onOutcome(outcome: Outcome | undefined): void;
}

function failure(error: unknown): Outcome {
  return { tone: "bad", title: sentence(messageOf(error)) };
}

export function PauseControls({ board: { paused }, onOutcome }: Props): JSX.Element {
  const [asking, setAsking] = useState(false);
  const byPerson = paused.some(({ cause }) => cause === "person");
  const settled = useSettled(String(byPerson));
  const resume = (): Promise<void> =>
    request("/api/resume", {}).then(
      () => onOutcome(undefined),
      (error: unknown) => onOutcome(failure(error)),
    );
  async function pause({ reason, now }: Fields): Promise<void> {
    await request("/api/pause", { reason, now: now !== undefined });
    onOutcome(undefined);
  }
  return (
    <>
      {!byPerson && paused.some(({ cause }) => cause === "account") && (
        <button type="button" class="button" onClick={resume}>
          <Icon name="retry" /> Try the account now
        </button>
      )}
      <button
        type="button"
        class="button"
        aria-disabled={!settled}
        onClick={() => settled && (byPerson ? resume() : setAsking(true))}
      >
        <Icon name={byPerson ? "bolt" : "paused"} /> {byPerson ? "Resume" : "Pause"}
      </button>
      {asking && (
        <FormDialog
          title="Pause all work"
          submit="Pause"
          busy="Pausing…"
          draft="pause"
          onSubmit={pause}
          onClose={() => setAsking(false)}
        >
          <p class="muted">Nothing starts or is merged until you resume. What is running goes on to its end.</p>
          <label>
            Reason
            <input name="reason" autocomplete="off" placeholder="Optional; whoever opens the board sees it" />
          </label>
          <label class="checkbox">
            <input name="now" type="checkbox" />
            Also interrupt the agents now
          </label>
        </FormDialog>
      )}
    </>
  );
}

/** The list is read once, when the question is put, so that an issue that is parked after that is left alone. */
export function RetryParked({ board, onOutcome }: Props): JSX.Element {
  const [parked, setParked] = useState<readonly ParkedIssue[]>();
  async function ask(): Promise<void> {
    try {
      const { issues } = await request<{ issues: ParkedIssue[] }>("/api/parked");
      onOutcome(issues.length > 0 ? undefined : { tone: "neutral", title: "No open issue is parked." });
      if (issues.length > 0) setParked((shown) => shown ?? issues);
    } catch (error) {
      onOutcome(failure(error));
    }
  }
  async function retry(): Promise<void> {
    const issues = parked?.map(({ issue, version }) => ({ issue, version }));
    const { results } = await request<{ results: RetryResult[] }>("/api/retry", { issues });
    const refusals = results.flatMap((result) => (result.ok ? [] : `${result.error.message}.`));
    const title = `${plural(results.length - refusals.length, "issue")} will be worked again.`;
    onOutcome({ tone: refusals.length > 0 ? "attention" : "good", title, detail: refusals.join(" ") });
  }
  return (
    <>
      {board.parked > 0 && (
        <button type="button" class="button" onClick={ask}>
          <Icon name="retry" /> Retry {board.parked.toLocaleString("en")} parked
        </button>
      )}
      {parked && (
        <FormDialog
          title={`Retry ${plural(parked.length, "parked issue")}?`}
          submit={`Retry ${plural(parked.length, "issue")}`}
          busy="Retrying…"
          onSubmit={retry}
          onClose={() => setParked(undefined)}
        >
          <p class="muted">Each starts again from its first step, with a new budget.</p>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a long list is scrolled with the keyboard. */}
          <ol class="parked-list" tabIndex={0} aria-label="Parked issues">
            {parked.map(({ issue, title, reason }) => (
              <li key={issue}>
                <span class="identifier">{issue}</span> {title}
                {reason && <p class="card-detail">{capitalize(reason)}</p>}
              </li>
            ))}
          </ol>
        </FormDialog>
      )}
    </>
  );
}
