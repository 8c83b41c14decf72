import * as z from "zod";
import { isForgeKind } from "../forges/forge.ts";
import { includesName, normalizeName } from "../model/issue.ts";
import { formatBytes, LIMITS } from "../model/limits.ts";
import type { KeyPath } from "../model/problem.ts";
import { labelsAmong, listOf, SCHEDULE_AUTHOR, type TrackerSettings } from "../trackers/settings.ts";
import { isTimezone, whyNotCron } from "./cron.ts";
import { scheduleSchema } from "./schema.ts";
import type { SettingsReader } from "./settings-reader.ts";
import type { Schedule } from "./workflow.ts";
import type { WorkflowDocument } from "./workflow-document.ts";

/** The longest title that GitHub, GitLab and Gitea all keep whole. */
const TITLE_LENGTH = 255;

export function readSchedules(document: WorkflowDocument, tracker: TrackerSettings): Schedule[] {
  const { reader } = document;
  const entries = reader.parse(z.array(z.unknown()), document.get("schedules") ?? [], ["schedules"], "error") ?? [];
  if (entries.length > 0) checkTracker(reader, tracker);
  const schedules: Schedule[] = [];
  const names = new Set<string>();
  for (const [index, entry] of entries.entries()) {
    const path = ["schedules", index];
    const written = reader.parse(scheduleSchema, entry, path, "error");
    if (written === undefined) continue;
    const schedule = {
      name: written.name.trim(),
      cron: written.cron.trim().split(/\s+/).join(" "),
      timezone: written.timezone?.trim() ?? null,
      title: written.title.trim(),
      body: written.body ?? "",
      labels: listOf(written.labels)?.filter((label) => label !== "") ?? [],
    };
    if (names.has(normalizeName(schedule.name))) {
      reader.error("duplicate_key", [...path, "name"], `there is already a schedule named \`${schedule.name}\``);
    }
    names.add(normalizeName(schedule.name));
    checkSchedule(reader, schedule, path);
    const why = whyNotTaken(schedule, tracker);
    if (why !== undefined) reader.error("conflicting_keys", [...path, written.labels ? "labels" : "name"], why);
    schedules.push(schedule);
  }
  return schedules;
}

function checkTracker(reader: SettingsReader, { kind, allowedAuthors }: TrackerSettings): void {
  if (kind !== "local" && !isForgeKind(kind)) {
    const message = `Rostrum cannot create issues in ${kind}; \`schedules\` needs the local tracker, github, gitlab or gitea`;
    reader.error("unsupported_setting", ["schedules"], message, "key");
  }
  if (kind === "local" && allowedAuthors && !includesName(allowedAuthors, SCHEDULE_AUTHOR)) {
    const message = `a schedule's issues would not be worked on; add their author, \`${SCHEDULE_AUTHOR}\`, to \`tracker.allowed_authors\``;
    reader.error("conflicting_keys", ["schedules"], message, "key");
  }
}

function checkSchedule(reader: SettingsReader, { cron, timezone, title, body }: Schedule, path: KeyPath): void {
  const refuse = (key: string, message: string): void => reader.error("invalid_value", [...path, key], message);
  const why = whyNotCron(cron, Date.now());
  if (why !== undefined) refuse("cron", why);
  if (timezone !== null && !isTimezone(timezone)) {
    refuse("timezone", `there is no time zone \`${timezone}\`; write a name such as \`Europe/Berlin\` or \`UTC\``);
  }
  if (title === "" || title.length > TITLE_LENGTH) refuse("title", `a title has 1 to ${TITLE_LENGTH} characters`);
  if (Buffer.byteLength(body) > LIMITS.issueBodyBytes) {
    refuse("body", `the body is past the limit of ${formatBytes(LIMITS.issueBodyBytes)}`);
  }
  for (const [key, text] of Object.entries({ title, body })) {
    if (!/\{\{.*\}\}/.test(text)) continue;
    const message = `a schedule's \`${key}\` is not a template, so \`{{ }}\` stays as it is written`;
    reader.report("warning", "ambiguous_value", [...path, key], message);
  }
}

/** Why the labels of a schedule's issues would keep them from being worked on. */
function whyNotTaken({ labels }: Schedule, tracker: TrackerSettings): string | undefined {
  const fate = "this schedule's issues would not be worked on";
  const missing = tracker.requiredLabels.filter((label) => !includesName(labels, label));
  if (missing.length > 0) return `${fate}; add the required label ${missing.join(", ")} to its \`labels\``;
  const excluded = labels.find((label) => includesName(tracker.excludedLabels, label));
  if (excluded !== undefined) return `${fate}, since \`${excluded}\` is in \`tracker.excluded_labels\``;
  const { success, parked, merged } = tracker.transitions;
  const marks = isForgeKind(tracker.kind) ? labelsAmong(success, parked, merged) : [];
  const mark = labels.find((label) => includesName(marks, label));
  if (mark !== undefined) return `${fate}, since \`${mark}\` marks finished or parked work`;
  const splits = tracker.kind === "gitlab" && labels.some((label) => label.includes(","));
  return splits ? "a GitLab label cannot hold a comma" : undefined;
}
