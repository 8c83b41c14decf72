// The keys of a test file.
import * as z from "zod";
import { RUN_STATUSES } from "../model/record.ts";
import { nameOf, text, varsSchema } from "../workflow/schema.ts";

const anyText = z.string();
const step = nameOf("step");
const texts = z.union([text, z.array(text).min(1)], { error: "must be a text, or a list of them" });

/** By path. A file with nothing after its name is empty. */
const filesSchema = z.record(z.string(), z.union([anyText, z.boolean()]).nullable());

export const issueSchema = z.strictObject({
  identifier: text.optional().describe("What people call the issue. The default is `R-1`."),
  number: z.int().optional().describe("The issue's number."),
  title: text.optional().describe("The issue's title."),
  description: anyText.optional().describe("The issue's text."),
  body: anyText.optional().describe("Another name for `description`."),
  state: text.optional().describe("Its state in the tracker. The default is the first active one."),
  labels: z.array(anyText).optional().describe("Its labels. The default is those that the tracker requires."),
  priority: z.int().optional().describe("1 is worked first."),
  author: text.optional().describe("Who wrote it. The default is the first of `allowed_authors`."),
  assignee_id: text.optional().describe("Whom it is assigned to."),
  branch_name: text.optional().describe("The branch that the tracker suggests."),
  url: text.optional().describe("Its address in the tracker."),
});

export const outcomeSchema = z.strictObject({
  reply: anyText.optional().describe("What the agent of a prompt step answers."),
  blocked: text.optional().describe("The agent of a prompt step reports that it is blocked, for this reason."),
  decision: z.enum(["accept", "reject"]).optional().describe("The reviewer's verdict."),
  notes: anyText.optional().describe("The reviewer's reasons."),
  error: text.optional().describe("The agent's turn fails, with this message."),
  tokens: z.int().nonnegative().optional().describe("The tokens that the agent spends."),
  cost_usd: z.number().nonnegative().optional().describe("What the agent's work costs."),
  exit: z.int().min(0).max(255).optional().describe("The command's exit status."),
  output: anyText.optional().describe("What the command prints."),
  files: filesSchema.optional().describe("Files that the step leaves in the workspace, for a later `skip-if`."),
  say: texts.optional().describe("What a person says with `rostrum say` while the step runs."),
});

export const happeningSchema = z.strictObject({
  check_failed: text.optional().describe("A check fails on the finished work, with this message."),
  review: text.optional().describe("A person's review of the finished work asks for these changes."),
  conflict: text.optional().describe("The finished work conflicts with its base in this file."),
  reject: text.optional().describe("A person runs `rostrum reject` with these notes."),
});

export const ACTIONS = z.enum(["approve", "retry"]).describe("A person runs this command.");

export const promptCheckSchema = z.strictObject({
  contains: texts.optional().describe("The step's last prompt holds this text."),
  excludes: texts.optional().describe("The step's last prompt does not hold this text."),
});

export const expectSchema = z.strictObject({
  status: z.enum(RUN_STATUSES).optional().describe("How the last run ends, as `rostrum run` reports it."),
  path: z.array(step).optional().describe("The steps that run, in order."),
  skipped: z.array(step).optional().describe("All the steps that are skipped."),
  prompts: z.record(step, promptCheckSchema).optional().describe("By step, what its last prompt holds."),
  agents: z.record(step, nameOf("agent")).optional().describe("By step, the agent that takes it the last time."),
  hooks: z.array(nameOf("event")).optional().describe("All the events whose hooks would fire."),
});

export const caseSchema = z.strictObject({
  name: text.describe("What the case shows."),
  issue: issueSchema.optional().describe("The issue that is worked."),
  vars: z.record(nameOf("variable"), varsSchema.valueType).optional().describe("Variables, as `--var` would set them."),
  files: filesSchema.optional().describe("By path, the files that `skip-if` sees."),
  given: z
    .record(step, z.union([outcomeSchema, z.array(outcomeSchema)]))
    .optional()
    .describe("By step, how it goes. A list has one outcome for each time. Where none is given, all goes well."),
  // biome-ignore lint/suspicious/noThenProperty: it is a key of the file, and never a function.
  then: z
    .array(z.union([happeningSchema, ACTIONS]))
    .optional()
    .describe("What happens after the run, in order."),
  expect: expectSchema.describe("What must be true in the end."),
});
