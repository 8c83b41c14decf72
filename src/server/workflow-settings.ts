// A workflow's settings in words. Each is picked by name, so that none that can hold a secret is shown by mistake.
import type { AgentSettings } from "../agents/settings.ts";
import type { Workflow } from "../workflow/workflow.ts";
import type { SettingsGroup } from "./api/workflow.ts";

type Value = string | number | boolean | readonly string[] | null | undefined;

export function settingsOf(workflow: Workflow): SettingsGroup[] {
  const { tracker, workspace, pullRequest, landing, sandbox, cluster } = workflow;
  const groups: [string, Record<string, Value> | null][] = [
    [
      "Tracker",
      {
        kind: tracker.kind,
        active_states: tracker.activeStates,
        terminal_states: tracker.terminalStates,
        required_labels: tracker.requiredLabels,
        excluded_labels: tracker.excludedLabels,
        allowed_authors: tracker.allowedAuthors,
        comments: tracker.comments,
        transitions: pairs(Object.entries(tracker.transitions)),
      },
    ],
    [
      "Workspace",
      {
        mode: workspace.mode,
        root: workspace.root,
        copy: workspace.copy,
        base: workspace.mode === "worktree" ? baseOf(workflow) : null,
      },
    ],
    [
      "Dispatch",
      {
        "polling.interval_ms": workflow.pollMs,
        max_concurrent_agents: workflow.maxConcurrent,
        max_concurrent_agents_by_state: pairs(workflow.maxConcurrentByState),
        max_turns: workflow.continuous ? workflow.maxTurns : null,
        max_retry_backoff_ms: workflow.maxBackoffMs,
      },
    ],
    ["Budget", { ...workflow.budget }],
    ["Sandbox", { sandbox: sandbox !== null, hosts: sandbox?.hosts, read: sandbox?.read, write: sandbox?.write }],
    ["Pull request", pullRequest && { forge: workflow.forge?.kind, ...pullRequest }],
    [
      "Landing",
      landing && {
        react_to: landing.reactTo,
        merge: landing.merge,
        method: landing.method,
        bots: landing.bots,
        max_rounds: landing.maxRounds,
        step: landing.step,
      },
    ],
    ...workflow.schedules.map(({ name, cron, timezone, title, body, labels }): [string, Record<string, Value>] => [
      `Schedule ${name}`,
      { cron, timezone, title, body, labels },
    ]),
    ["Cluster", cluster && { namespace: cluster.namespace, task_queue: cluster.task_queue, tls: Boolean(cluster.tls) }],
    ["Variables", { vars: Object.keys(workflow.vars), "--var": Object.keys(workflow.overrides) }],
  ];
  return groups
    .map(([title, values]) => ({ title, settings: inWords(values ?? {}) }))
    .filter(({ settings }) => settings.length > 0);
}

/** Without its command, whose arguments can hold a key, and with only the names of its variables. */
export function agentSettingsOf(agent: AgentSettings): SettingsGroup["settings"] {
  return inWords({
    effort: agent.effort,
    allowed_tools: agent.allowedTools,
    env: Object.keys(agent.env),
    timeout_ms: agent.timeoutMs,
    turn_timeout_ms: agent.silenceMs,
    stall_timeout_ms: agent.stallMs,
    price: pairs(Object.entries(agent.price ?? {})),
  });
}

function baseOf({ workspace, pullRequest }: Workflow): string | null {
  return workspace.baseDeclared || pullRequest === null ? workspace.base : pullRequest.base;
}

function pairs(entries: readonly (readonly [string, unknown])[]): string[] {
  return entries.flatMap(([key, value]) => (value === null || value === undefined ? [] : `${key}: ${value}`));
}

function inWords(values: Record<string, Value>): SettingsGroup["settings"] {
  return Object.entries(values)
    .map(([key, value]) => [key, Array.isArray(value) ? value.join(", ") : String(value ?? "")] as const)
    .filter(([, value]) => value !== "");
}
