// `tracker.comments`: what trusted people write on an issue reaches its agent.
import type { EventPayload } from "../model/event.ts";
import type { Issue } from "../model/issue.ts";
import { type IssueRecord, isAtRest } from "../model/record.ts";
import { clip } from "../model/text.ts";
import { awaitsComment } from "../scheduler/watching.ts";
import type { Workflow } from "../workflow/workflow.ts";
import { REOPEN } from "./sync-tracker.ts";
import type { WorkflowContext } from "./workflow-context.ts";

const LONGEST_COMMENT = 64_000;

/** Stores the trusted comments that are new. With `midRun`, the agent has had its prompt already. */
export async function readComments(context: WorkflowContext, issue: Issue, midRun: boolean): Promise<void> {
  const { workflow, tracker, store } = context;
  if (!workflow.tracker.comments) return;
  const comments = await tracker.trustedComments(issue);
  store.transaction(() => {
    const record = store.journal.recordWithoutOutputs(issue);
    const fresh = comments.filter(({ id, text }) => text.trim() !== "" && !record.comments_read?.includes(id));
    if (fresh.length === 0) return;
    const texts = fresh.map(({ author, text }) => `${author} wrote on the issue:\n${clip(text, LONGEST_COMMENT)}`);
    store.journal.append(issue, { type: "comments_read", ids: fresh.map(({ id }) => id) });
    for (const event of eventsForComment(texts.join("\n\n"), record, workflow, midRun)) {
      store.journal.append(issue, event);
    }
  });
}

/** A trusted comment joins a run under way, wakes an issue that waits for one, and otherwise waits for the next run. */
export function eventsForComment(
  text: string,
  record: IssueRecord,
  workflow: Workflow,
  midRun: boolean,
): EventPayload[] {
  if (midRun && workflow.tracker.comments) return [{ type: "message_queued", text }];
  const { standing } = record;
  if (!isAtRest(standing) || !awaitsComment(record, workflow)) return [{ type: "feedback_given", text }];
  return [
    { type: "feedback_given", text: standing.question ? `Earlier, ${standing.reason}\n\n${text}` : text },
    { type: "rework_started", cause: "a person commented", afresh: false },
    REOPEN,
  ];
}
