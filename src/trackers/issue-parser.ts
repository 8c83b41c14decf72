import type * as z from "zod";
import type { ApiClient } from "../http/client.ts";
import { ApiError, ProviderConfigError } from "../http/errors.ts";
import { describeZodError, optionalText } from "../http/fields.ts";
import { type Blocker, type Issue, includesName, normalizeName } from "../model/issue.ts";
import { isMap } from "../model/json.ts";
import { formatBytes, LIMITS } from "../model/limits.ts";

/** Jira's names, old and new, and Linear's, on the scale that the scheduler ranks: 1 is the most urgent. */
const PRIORITY_NAMES = [
  ["urgent", "highest", "blocker", "critical"],
  ["high", "major"],
  ["medium", "normal"],
  ["low", "lowest", "minor", "trivial"],
];

export function priorityNamed(name: string): number | null {
  return PRIORITY_NAMES.findIndex((names) => names.includes(normalizeName(name))) + 1 || null;
}

export const issueBody = optionalText.refine(
  (text) => text === null || Buffer.byteLength(text) <= LIMITS.issueBodyBytes,
  `is over the limit of ${formatBytes(LIMITS.issueBodyBytes)}`,
);

/** Parses a service's issue records. A list skips a malformed one; a read by id fails on it. */
export class IssueParser<T> {
  readonly #api: ApiClient;
  readonly #schema: z.ZodType<T>;
  readonly #warn: (message: string) => void;
  readonly #warned = new Set<string>();

  constructor(api: ApiClient, schema: z.ZodType<T>, warn: (message: string) => void) {
    this.#api = api;
    this.#schema = schema;
    this.#warn = warn;
  }

  /** Leaves a malformed record out. It warns once, since the record comes again with every poll. */
  readonly skipMalformed = (records: readonly unknown[]): T[] =>
    records.flatMap((record) => {
      const parsed = this.#schema.safeParse(record);
      if (parsed.success) return [parsed.data];
      const warning = `left out ${this.#describe(record, parsed.error)}`;
      if (!this.#warned.has(warning)) this.#warn(warning);
      this.#warned.add(warning);
      return [];
    });

  /** Fails on a malformed record, where leaving it out would say that the issue is gone. */
  readonly parse = (record: unknown): T => {
    const parsed = this.#schema.safeParse(record);
    if (parsed.success) return parsed.data;
    throw new ApiError("tracker_response", `cannot read ${this.#describe(record, parsed.error)}`);
  };

  readonly parseAll = (records: readonly unknown[]): T[] => records.map(this.parse);

  #describe(record: unknown, error: z.ZodError): string {
    const fields = isMap(record) ? record : {};
    const name = fields.identifier ?? fields.key ?? fields.iid ?? fields.number ?? fields.gid ?? fields.id;
    return this.#api.quote(
      `${this.#api.name} issue ${JSON.stringify(name) ?? "without an id"}: ${describeZodError(error)}`,
    );
  }
}

/** An issue that moves while its list is paged can come twice. The later reading is the fresher. */
export function uniqueById(issues: readonly Issue[]): Issue[] {
  return [...new Map(issues.map((issue) => [issue.id, issue])).values()];
}

/** A blocker whose state cannot be seen counts as unfinished. */
export function isBlocked(blockers: readonly Blocker[], terminalStates: readonly string[]): boolean {
  return blockers.some(({ state }) => state === null || !includesName(terminalStates, state));
}

/** The one of `choices` that a transition names, or a failure that lists them. */
export function stateNamed<T extends { readonly name: string }>(choices: readonly T[], name: string, issue: Issue): T {
  const choice = choices.find((each) => includesName([each.name], name));
  if (choice !== undefined) return choice;
  const known = choices.map((each) => JSON.stringify(each.name)).join(", ") || "no other state";
  const message = `${issue.identifier} cannot move to "${name}", only to ${known}; check \`tracker.transitions\``;
  throw new ProviderConfigError("invalid_tracker_config", message);
}
