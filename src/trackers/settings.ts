import * as z from "zod";
import { isForgeKind } from "../forges/forge.ts";
import {
  invalidSetting,
  PROVIDERS,
  type ProviderKind,
  type ProviderSettings,
  readProvider,
  type SettingProblem,
  settingWarning,
} from "../http/providers.ts";
import { includesName, normalizeName } from "../model/issue.ts";
import type { JsonObject } from "../model/json.ts";
import { didYouMean, type KeyPath } from "../model/problem.ts";

const text = z.union([z.string(), z.number()], { error: "expected text" });
export const names = z.union([z.array(text), text], { error: "expected a list of names" }).optional();

/** The author of the issues that schedules create on the local tracker. */
export const SCHEDULE_AUTHOR = "rostrum";

export const trackerBlockSchema = z.strictObject({
  kind: z
    .string()
    .default("local")
    .describe(`Where issues come from: ${Object.keys(PROVIDERS).join(", ")}.`),
  provider: z
    .record(z.string(), z.unknown())
    .optional()
    .describe("The tracker's address, project and token. A value may be `$NAME`, for a variable's."),
  endpoint: text.optional().describe("The older spelling of `provider.endpoint`."),
  api_key: text.optional().describe("The older spelling of `provider.api_key`."),
  project_slug: text.optional().describe("The older spelling of `provider.project_slug`."),
  assignee: text.optional().describe("The older spelling of `provider.assignee`."),
  required_labels: names.describe("Labels that an issue must all have to be worked on."),
  excluded_labels: names.describe("An issue with any of these labels is not worked on."),
  active_states: names.describe("States in which an issue is worked on."),
  terminal_states: names.describe("States in which an issue is finished, and its workspace is removed."),
  transitions: z
    .strictObject({
      start: text.optional().describe("The state that an issue is moved to when work on it starts."),
      success: text.optional().describe("The state that an issue is moved to when its work succeeds."),
      parked: text.optional().describe("The state that an issue is moved to when it is parked."),
      merged: text.optional().describe("The state that an issue is moved to when its work is merged."),
    })
    .optional()
    .describe("States that Rostrum moves an issue to. Where issues are only open or closed, other names are labels."),
  allowed_authors: names.describe("Only these people's issues are worked on."),
  comments: z.boolean().default(false).describe("What trusted people write on an issue reaches the agent."),
});

type TrackerBlock = z.infer<typeof trackerBlockSchema>;

interface Transitions {
  readonly start: string | null;
  readonly success: string | null;
  readonly parked: string | null;
  readonly merged: string | null;
}

export interface TrackerSettings extends ProviderSettings {
  readonly activeStates: readonly string[];
  readonly terminalStates: readonly string[];
  readonly requiredLabels: readonly string[];
  readonly excludedLabels: readonly string[];
  readonly allowedAuthors: readonly string[] | null;
  readonly transitions: Transitions;
  readonly comments: boolean;
}

interface TrackerDefaults {
  readonly active: readonly string[];
  readonly terminal: readonly string[];
  readonly start?: string;
  readonly success?: string;
  /** Only with `landing`. */
  readonly merged?: string;
  /** Workspaces are git worktrees where that is possible. Otherwise they are plain folders, as in Symphony. */
  readonly prefersWorktrees?: true;
}

/** What applies when the workflow says nothing. Jira and Asana have no states that all projects share. */
export const TRACKER_DEFAULTS: Partial<Record<ProviderKind, TrackerDefaults>> = {
  local: {
    active: ["Todo", "In Progress"],
    terminal: ["Done", "Canceled"],
    start: "In Progress",
    success: "Review",
    merged: "Done",
    prefersWorktrees: true,
  },
  linear: { active: ["Todo", "In Progress"], terminal: ["Closed", "Cancelled", "Canceled", "Duplicate", "Done"] },
  github: { active: ["open"], terminal: ["closed"] },
  gitlab: { active: ["opened"], terminal: ["closed"] },
  gitea: { active: ["open"], terminal: ["closed"] },
};

/** Older files write these beside `provider`, which wins over them. */
const LEGACY_PROVIDER_KEYS = ["endpoint", "api_key", "project_slug", "assignee"] as const;

/**
 * Needs no network, secret or environment. With an unknown kind the settings are the local tracker's.
 * `lands` says that the workflow has `landing`.
 */
export function resolveTracker(
  block: TrackerBlock,
  lands = false,
): { settings: TrackerSettings; problems: SettingProblem[] } {
  const kind = normalizeName(block.kind);
  if (!isKind(kind)) {
    const kinds = Object.keys(PROVIDERS);
    const message = `unknown tracker kind \`${block.kind}\`${didYouMean(kind, kinds) || `; use one of ${kinds.join(", ")}`}`;
    return {
      settings: settingsOf("local", { kind: "local", comments: false }, {}, lands),
      problems: [{ severity: "error", code: "unsupported_tracker_kind", path: ["kind"], message }],
    };
  }
  const { provider, problems } = readProvider(kind, "tracker", [
    ...LEGACY_PROVIDER_KEYS.map((name) => ({ name, value: block[name], path: [name] })),
    ...Object.entries(block.provider ?? {}).map(([name, value]) => ({ name, value, path: ["provider", name] })),
  ]);
  const settings = settingsOf(kind, block, provider, lands);
  return { settings, problems: [...problems, ...stateProblems(settings, block), ...transitionProblems(settings)] };
}

/** What a state's name means on a forge, whose issues are only open or closed. Any other name is a label. */
export function forgeStateOf(name: string): "open" | "closed" | "label" {
  const normalized = normalizeName(name);
  if (normalized === "open" || normalized === "opened") return "open";
  return normalized === "closed" ? "closed" : "label";
}

/** Those of the transitions' targets that a forge shows as labels. */
export function labelsAmong(...targets: readonly (string | null)[]): string[] {
  return targets.filter((name) => name !== null).filter((name) => forgeStateOf(name) === "label");
}

function isKind(kind: string): kind is ProviderKind {
  return Object.hasOwn(PROVIDERS, kind);
}

function settingsOf(kind: ProviderKind, block: TrackerBlock, provider: JsonObject, lands: boolean): TrackerSettings {
  const defaults = TRACKER_DEFAULTS[kind];
  const activeStates = listOf(block.active_states) ?? defaults?.active ?? [];
  const start = defaults?.start !== undefined && includesName(activeStates, defaults.start) ? defaults.start : "";
  const target = (name: string | number): string | null => String(name).trim() || null;
  return {
    kind,
    provider,
    activeStates,
    terminalStates: listOf(block.terminal_states) ?? defaults?.terminal ?? [],
    requiredLabels: [...new Set(listOf(block.required_labels)?.map(normalizeName))],
    excludedLabels: [...new Set(listOf(block.excluded_labels)?.map(normalizeName))],
    allowedAuthors: listOf(block.allowed_authors) ?? null,
    transitions: {
      start: target(block.transitions?.start ?? start),
      success: target(block.transitions?.success ?? defaults?.success ?? ""),
      parked: target(block.transitions?.parked ?? ""),
      merged: target(block.transitions?.merged ?? (lands ? defaults?.merged : undefined) ?? ""),
    },
    comments: block.comments,
  };
}

/** Older Symphony files write a list as one text with commas. */
export function listOf(written: z.infer<typeof names>): string[] | undefined {
  if (written === undefined) return undefined;
  return (Array.isArray(written) ? written : String(written).split(",")).map((name) => String(name).trim());
}

function* stateProblems(settings: TrackerSettings, block: TrackerBlock): Generator<SettingProblem> {
  const { kind, activeStates, terminalStates } = settings;
  const defaults = TRACKER_DEFAULTS[kind];
  for (const [key, states, only] of [
    ["active_states", activeStates, defaults?.active],
    ["terminal_states", terminalStates, defaults?.terminal],
  ] as const) {
    if (only === undefined && block[key] === undefined) {
      yield invalidSetting([key], `the ${kind} tracker needs \`tracker.${key}\`, since every project names its own`);
    }
    if (only === undefined || !isForgeKind(kind)) continue;
    for (const [index, state] of states.entries()) {
      if (includesName(only, state)) continue;
      const message = `on ${kind}, \`${key}\` can hold only \`${only[0]}\`, not \`${state}\`; choose issues with \`required_labels\``;
      yield invalidSetting([key, index], message);
    }
  }
  for (const [index, state] of activeStates.entries()) {
    if (!includesName(terminalStates, state)) continue;
    yield noIssueMatches(
      ["active_states", index],
      `\`${state}\` is also a terminal state, so its issues are never worked on`,
    );
  }
  if (block.active_states !== undefined && activeStates.length === 0) {
    yield noIssueMatches(["active_states"], "no state is active, so no issue is worked on");
  }
  if (settings.requiredLabels.includes("")) yield noIssueMatches(["required_labels"], "a blank label matches no issue");
  for (const label of settings.requiredLabels.filter((name) => settings.excludedLabels.includes(name))) {
    yield invalidSetting(["excluded_labels"], `\`${label}\` is also a required label, so no issue is worked on`);
  }
  if (settings.allowedAuthors?.length === 0) {
    yield noIssueMatches(
      ["allowed_authors"],
      "no author is allowed, so no issue is worked on; leave the key out to allow all",
    );
  }
}

function* transitionProblems({ kind, transitions, ...settings }: TrackerSettings): Generator<SettingProblem> {
  const { start, success, parked, merged } = transitions;
  if (start !== null) {
    const stops = isForgeKind(kind)
      ? forgeStateOf(start) === "closed" || includesName(labelsAmong(success, parked, merged), start)
      : !includesName(settings.activeStates, start) || includesName(settings.terminalStates, start);
    const remedy = isForgeKind(kind)
      ? "; name a label of its own"
      : didYouMean(start, settings.activeStates) || "; add it to `active_states`";
    const message = `an issue moved to \`${start}\` is not active, so its run would stop itself${remedy}`;
    if (stops) yield invalidSetting(["transitions", "start"], message);
  }
  if (!isForgeKind(kind)) return;
  for (const key of ["start", "success", "parked", "merged"] as const) {
    const [label] = labelsAmong(transitions[key]);
    if (label === undefined) continue;
    if (key !== "start" && includesName(settings.requiredLabels, label)) {
      yield invalidSetting(
        ["transitions", key],
        `an issue with \`${label}\` is not worked on, yet that label is required`,
      );
    }
    if ((key === "start" || key === "success") && includesName(settings.excludedLabels, label)) {
      const message = `Rostrum would call off its own work by setting \`${label}\`; take it out of \`excluded_labels\``;
      yield invalidSetting(["transitions", key], message);
    }
    if (kind === "gitlab" && label.includes(",")) {
      yield invalidSetting(["transitions", key], "a GitLab label cannot hold a comma");
    }
  }
}

function noIssueMatches(path: KeyPath, message: string): SettingProblem {
  return settingWarning("no_issue_matches", path, message);
}
