import { withoutCodes } from "./terminal-codes.ts";

export interface RostrumErrorOptions extends ErrorOptions {
  /** The part of the message that quotes what a process printed. It is left out where anyone can read the message. */
  readonly output?: string;
}

/** A failure that the user can understand and fix. It is shown as its message, without a stack trace. */
export class RostrumError extends Error {
  override readonly name: string = "RostrumError";
  readonly code: string;
  readonly output: string | undefined;

  /** An error that wraps another quotes the same output, unless it says otherwise. */
  constructor(code: string, message: string, options?: RostrumErrorOptions) {
    super(message, options);
    this.code = code;
    this.output = options?.output ?? outputOf(options?.cause);
  }
}

/** What was asked for was valid, but doing it failed, as when git or a tracker does. A command then exits 1, not 2. */
export class OperationError extends RostrumError {}

/** A workspace or branch is in a state that only a person can fix. It parks the issue; the message has the remedy. */
export class WorkspaceError extends OperationError {
  override readonly name: string = "WorkspaceError";
}

/** This process has as many files, pipes and sockets open as the system allows. No issue is at fault. */
export class OutOfDescriptorsError extends OperationError {
  constructor(options?: ErrorOptions) {
    const advice = "raise `ulimit -n`, or lower `agent.max_concurrent_agents`";
    super("out_of_descriptors", `Rostrum has too many files open; ${advice}`, options);
  }
}

/** Whether this error, or the one behind it, comes from a lack of file descriptors. */
export function isOutOfDescriptors(error: unknown): boolean {
  if (error instanceof OutOfDescriptorsError || codeOf(error) === "EMFILE" || codeOf(error) === "ENFILE") return true;
  return error instanceof Error && isOutOfDescriptors(error.cause);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` that Node, SQLite or Rostrum put on an error. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

/** The part of an error's message that quotes what a process printed. */
export function outputOf(error: unknown): string | undefined {
  return error instanceof RostrumError ? error.output : undefined;
}

interface Printed {
  readonly stdout: string;
  readonly stderr: string;
}

/** Both of a command's streams as one text, with stderr last and on a line of its own. */
export function printedBy({ stdout, stderr }: Printed): string {
  return stdout === "" || stderr === "" || stdout.endsWith("\n") ? stdout + stderr : `${stdout}\n${stderr}`;
}

/** Says that the command called `subject` failed, how, and what it printed. `output` is that last part. */
export function describeFailure(
  subject: string,
  { failure, stdout, stderr }: Printed & { readonly failure: string | null },
): { readonly message: string; readonly output: string } {
  // The message goes into comments and prompts, where colour codes are noise.
  const printed = [stdout, stderr]
    .map((text) => withoutCodes(text).trim())
    .filter((text) => text !== "")
    .join("\n");
  const output = printed && `:\n${printed}`;
  return { message: `${subject} ${failure}${output}`, output };
}
