// The local tracker's tool `create_issue`. It is not among the tracker's own, since it runs `create_review`.
import * as z from "zod";
import { messageOf, RostrumError } from "../model/error.ts";
import type { Issue } from "../model/issue.ts";
import { type Tool, type ToolResult, toolFailure } from "../model/tool.ts";
import type { Env } from "../process/environment.ts";
import { DRAFT_STATE, LocalTracker } from "../trackers/local.ts";
import { LocalIssues } from "./local-issues.ts";
import type { WorkflowContext } from "./workflow-context.ts";

const MOST_ISSUES = 10;
/** What the `source` of an agent's issue starts with. The parent's id and a number from 1 follow. */
const SOURCE = "create_issue ";

const inputSchema = z.strictObject({
  title: z.string().trim().min(1),
  body: z.string().optional(),
  blocked_by: z.array(z.string()).max(MOST_ISSUES).optional(),
});

/** An issue that an agent made gets no such tool, so that issues cannot multiply without end. */
export function createIssueTools(context: WorkflowContext, parent: Issue, env: Env, signal: AbortSignal): Tool[] {
  const { store, tracker, workflow } = context;
  if (!(tracker instanceof LocalTracker) || store.localIssues.sourceOf(parent)?.startsWith(SOURCE)) return [];
  const sources = Array.from({ length: MOST_ISSUES }, (_, index) => `${SOURCE}${parent.id} ${index + 1}`);

  async function create({ title, body, blocked_by }: z.infer<typeof inputSchema>): Promise<ToolResult> {
    const made = sources.flatMap((source) => store.localIssues.importedFrom(source) ?? []);
    // An attempt that is made again is likely to split the work again.
    const same = made.find((issue) => issue.title === title);
    if (same) return { success: true, output: { identifier: same.identifier, state: same.state, created: false } };
    const source = sources[made.length];
    if (source === undefined) return toolFailure(`at most ${MOST_ISSUES} issues can be created for ${parent.id}`);
    // The work is still the author's request, and the parent's labels are what the workflow takes and routes by.
    const { author, labels, priority } = parent;
    const state = workflow.createReview === null ? DRAFT_STATE : undefined;
    const { issue, review } = await new LocalIssues(context, env, signal).create(
      { title, description: body, blockedBy: blocked_by, author, labels, priority, state },
      { source, comment: `Created by the agent that worked on ${parent.identifier}.` },
    );
    const output = { identifier: issue.identifier, state: issue.state, created: true, review: review && { ...review } };
    return { success: true, output };
  }

  return [
    {
      name: "create_issue",
      description: `Split work off into a new issue, for later. It is a draft until it has been reviewed. At most ${MOST_ISSUES} for this issue.`,
      inputSchema: {
        type: "object",
        properties: {
          title: { type: "string" },
          body: { type: "string", description: "All that somebody who has not seen this conversation needs." },
          blocked_by: {
            type: "array",
            items: { type: "string" },
            description: `The issues that must be finished first, such as ${parent.identifier}.`,
          },
        },
        required: ["title"],
      },
      async call(input) {
        const parsed = inputSchema.safeParse(input);
        if (!parsed.success) return toolFailure(z.prettifyError(parsed.error));
        return create(parsed.data).catch((error: unknown) => {
          if (error instanceof RostrumError) return toolFailure(messageOf(error));
          throw error;
        });
      },
    },
  ];
}
