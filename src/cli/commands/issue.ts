import { currentAuthor, LocalIssues, type ReviewedIssue } from "../../daemon/local-issues.ts";
import { findIssue, localTrackerOf, type WorkflowContext } from "../../daemon/workflow-context.ts";
import { RostrumError } from "../../model/error.ts";
import { type Issue, normalizeName } from "../../model/issue.ts";
import { formatBytes, LIMITS } from "../../model/limits.ts";
import { readStreamUpTo } from "../../process/input.ts";
import type { Comment } from "../../store/local-issue-table.ts";
import { type IssueDraft, LocalTracker } from "../../trackers/local.ts";
import { withContext } from "../context.ts";
import { EXIT, type ExitCode, type Options } from "../options.ts";
import { indent, interruption, plural, show, table, tell, warn } from "../terminal.ts";

interface IssueOptions extends Options {
  readonly title?: string;
  readonly body?: string;
  readonly label?: readonly string[];
  readonly removeLabel?: readonly string[];
  readonly blockedBy?: readonly string[];
  readonly removeBlockedBy?: readonly string[];
  readonly priority?: number;
  readonly state?: string;
}

function withWorkflow(options: Options, use: (context: WorkflowContext) => Promise<ExitCode>): Promise<ExitCode> {
  return withContext(options, async (command) => use(await command.openWorkflow()));
}

function localIssues(context: WorkflowContext): LocalIssues {
  return new LocalIssues(context, process.env, interruption());
}

export async function create(options: IssueOptions): Promise<ExitCode> {
  const draft = {
    ...(await fieldsOf(options)),
    title: options.title ?? "",
    labels: options.label,
    blockedBy: options.blockedBy,
    state: options.state,
  };
  return withWorkflow(options, async (context) =>
    showSaved(
      options,
      await localIssues(context).create({ ...draft, author: await currentAuthor(context, process.env) }),
    ),
  );
}

export async function edit(identifier: string, options: IssueOptions): Promise<ExitCode> {
  const fields = await fieldsOf(options);
  return withWorkflow(options, async (context) => {
    const removed = (options.removeLabel ?? []).map(normalizeName);
    const tracker = localTrackerOf(context);
    const before = tracker.get(identifier);
    const labels = [...before.labels.filter((label) => !removed.includes(label)), ...(options.label ?? [])];
    const freed = (options.removeBlockedBy ?? []).map((blocker) => tracker.get(blocker).id);
    const kept = before.blocked_by.flatMap(({ id }) => (id === null || freed.includes(id) ? [] : id));
    const blockedBy = [...kept, ...(options.blockedBy ?? [])];
    return showSaved(options, await localIssues(context).edit(identifier, { ...fields, labels, blockedBy }));
  });
}

export function move(identifier: string, state: string, options: Options): Promise<ExitCode> {
  return withWorkflow(options, async (context) =>
    showSaved(options, { issue: localIssues(context).move(identifier, state), review: null }),
  );
}

export function comment(identifier: string, text: string, options: Options): Promise<ExitCode> {
  return withWorkflow(options, async (context) => {
    const issue = localIssues(context).comment(identifier, await currentAuthor(context, process.env), text);
    show(options, withDetails(context, issue), () => `Commented on ${issue.identifier}.`);
    return EXIT.ok;
  });
}

export function list(options: IssueOptions): Promise<ExitCode> {
  return withWorkflow(options, async ({ tracker, workflow, store }) => {
    const local = tracker instanceof LocalTracker;
    const states =
      options.state === undefined ? undefined : [local ? tracker.stateNamed(options.state) : options.state];
    const issues = local
      ? store.localIssues.issues(states)
      : await tracker.inStates(states ?? workflow.tracker.activeStates);
    const rows = issues.map(({ identifier, state, title, labels }) => [identifier, state, labels.join(", "), title]);
    show(options, issues.map(asJson), () =>
      rows.length === 0 ? "There are no issues." : table([["ISSUE", "STATE", "LABELS", "TITLE"], ...rows]),
    );
    return EXIT.ok;
  });
}

export function showIssue(identifier: string, options: Options): Promise<ExitCode> {
  return withWorkflow(options, async (context) => {
    const issue = withDetails(context, await findIssue(context, identifier));
    const facts = {
      State: issue.state,
      Labels: issue.labels.join(", "),
      Priority: issue.priority,
      "Blocked by": issue.blocked_by
        .map(({ identifier, state }) => `${identifier ?? "?"} (${state ?? "?"})`)
        .join(", "),
      Branch: issue.branch,
    };
    show(options, issue, () =>
      [
        `${issue.identifier}: ${issue.title}\n${table(Object.entries(facts).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])))}`,
        ...(issue.description === null ? [] : [issue.description.trimEnd()]),
        ...issue.comments.map(({ author, created_at, text }) => `${author}, ${created_at}:\n${indent(text, "  ")}`),
      ].join("\n\n"),
    );
    return EXIT.ok;
  });
}

export async function importIssues(file: string, options: Options): Promise<ExitCode> {
  const { parseImportFile, readImportFile } = await import("../../trackers/import.ts");
  const rows = parseImportFile(await readImportFile(file), file, warn);
  return withWorkflow(options, async (context) => {
    const { added, known } = await localIssues(context).import(rows);
    const refused = added.filter(reportRejection);
    const states = added.map(({ issue }) => issue.state);
    const tally = [...new Set(states)].map((state) => `${states.filter((each) => each === state).length} ${state}`);
    const byState = tally.length > 0 ? ` (${tally.join(", ")})` : "";
    const again = known > 0 ? `; ${known} had been imported before` : "";
    show(
      options,
      added.map(({ issue }) => asJson(issue)),
      () => `Imported ${plural(added.length, "issue")}${byState}${again}.`,
    );
    return refused.length === 0 ? EXIT.ok : EXIT.failed;
  });
}

async function fieldsOf({ title, body, priority }: IssueOptions): Promise<Partial<IssueDraft>> {
  return { title, priority, description: body === "-" ? await bodyFromStdin() : body };
}

async function bodyFromStdin(): Promise<string> {
  const bytes = await readStreamUpTo(process.stdin, LIMITS.issueBodyBytes);
  if (bytes) return new TextDecoder().decode(bytes);
  throw new RostrumError("invalid_issue", `the body is past the limit of ${formatBytes(LIMITS.issueBodyBytes)}`);
}

function showSaved(options: Options, reviewed: ReviewedIssue): ExitCode {
  const { issue, review } = reviewed;
  const refused = reportRejection(reviewed);
  show(options, { ...asJson(issue), review }, () => table([[issue.identifier, issue.state, issue.title]]));
  return refused ? EXIT.failed : EXIT.ok;
}

/** If `create_review` did not accept the issue, prints why and returns true. */
function reportRejection({ issue: { identifier }, review }: ReviewedIssue): boolean {
  if (review === null || review.decision === "accept") return false;
  const what = review.decision === "reject" ? "rejected" : "gave no verdict on";
  tell(`create_review ${what} ${identifier}, so it is kept as a draft:\n${indent(review.notes, "  ")}`);
  tell(
    `\`rostrum issue edit ${identifier}\` submits it for review again; \`rostrum issue move ${identifier} Todo\` overrides the review.`,
  );
  return true;
}

function asJson(issue: Issue): Issue & { readonly body: string | null } {
  return { ...issue, body: issue.description };
}

function withDetails(
  { store }: WorkflowContext,
  issue: Issue,
): Issue & { readonly branch: string | null; readonly comments: Comment[] } {
  const branch = store.journal.record(issue.id)?.workspace?.branch ?? null;
  return { ...asJson(issue), branch, comments: store.localIssues.comments(issue.id) };
}
