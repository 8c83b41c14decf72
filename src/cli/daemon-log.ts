import { createWriteStream, mkdirSync, type WriteStream } from "node:fs";
import { join } from "node:path";
import { escapeControls } from "../model/control-characters.ts";
import { messageOf } from "../model/error.ts";
import type { RostrumEvent } from "../model/event.ts";
import { EVENTS } from "../model/event-table.ts";
import { isMap } from "../model/json.ts";
import { adviceOnHost } from "../model/refused-host.ts";
import { iso } from "../model/time.ts";
import { warn } from "./terminal.ts";

/** Left out of the log, as bulky or internal. `rostrum logs --json` has them. */
const BULKY_FIELDS = new Set([
  "seq",
  "at",
  "type",
  "prompt",
  "output",
  "issue",
  "problems",
  "problem",
  "fingerprint",
  "vars",
]);
const LONGEST_VALUE = 500;
/** Lines that come this close together share a write. */
const GATHER_MS = 50;

/** The daemon's log: one line of `key=value` pairs, or of JSON, for each event. A failed write is only a warning. */
export class DaemonLog {
  readonly #json: boolean;
  readonly #sessions = new Map<string | null, string>();
  #file: WriteStream | undefined;
  #unwritten = "";

  constructor(json: boolean, logsRoot: string | undefined) {
    this.#json = json;
    process.once("exit", () => this.#flush());
    if (logsRoot === undefined) return;
    const giveUp = (error: unknown): void => {
      this.#file = undefined;
      warn(`cannot write the log in ${logsRoot}, so it goes only here: ${messageOf(error)}`);
    };
    try {
      mkdirSync(logsRoot, { recursive: true });
      this.#file = createWriteStream(join(logsRoot, "rostrum.log"), { flags: "a" }).on("error", giveUp);
    } catch (error) {
      giveUp(error);
    }
  }

  onEvent(event: RostrumEvent): void {
    if (event.type === "session_started") this.#sessions.set(event.issue_id, event.session_id);
    const session_id = this.#sessions.get(event.issue_id);
    if (event.type === "run_finished") this.#sessions.delete(event.issue_id);
    if (!EVENTS[event.type].shown.includes("log")) return;
    const time = iso(event.at);
    const fields: Record<string, unknown> = { time, level: levelOf(event), event: event.type };
    for (const [key, value] of Object.entries(event)) {
      if (!BULKY_FIELDS.has(key)) fields[key === "event" ? "hook" : key] = value;
    }
    if (event.type === "host_refused") fields.advice = adviceOnHost(event.host);
    fields.session_id = session_id;
    this.#write(fields);
    const problems = "problems" in event ? event.problems : "problem" in event ? [event.problem] : [];
    for (const { severity, code, file, line, column, message } of problems) {
      this.#write({ time, level: severity, event: "problem", code, place: `${file}:${line}:${column}`, message });
    }
  }

  async close(): Promise<void> {
    this.#flush();
    const file = this.#file;
    if (file) await new Promise((resolve) => file.end(resolve));
  }

  #write(fields: Record<string, unknown>): void {
    if (this.#unwritten === "") setTimeout(() => this.#flush(), GATHER_MS).unref();
    this.#unwritten += `${this.#json ? JSON.stringify(fields) : pairs(fields).trimStart()}\n`;
  }

  #flush(): void {
    const text = escapeControls(this.#unwritten);
    this.#unwritten = "";
    if (text === "") return;
    (this.#json ? process.stdout : process.stderr).write(text);
    this.#file?.write(text);
  }
}

function levelOf(event: RostrumEvent): string {
  if (event.type === "workflow_refused" || event.type === "template_render_error") return "error";
  const failed = ("error" in event && event.error) || ("failure" in event && event.failure);
  return failed || ["warning", "paused", "tool_denied", "host_refused"].includes(event.type) ? "warning" : "info";
}

/** Each pair follows a space. */
function pairs(fields: Record<string, unknown>, prefix = ""): string {
  let line = "";
  for (const [key, value] of Object.entries(fields)) {
    if (isMap(value)) line += pairs(value, `${prefix}${key}.`);
    else if (value !== null && value !== undefined) line += ` ${prefix}${key}=${quoted(String(value))}`;
  }
  return line;
}

function quoted(value: string): string {
  const text = value.slice(0, LONGEST_VALUE);
  return /^[\w./:@+-]+$/.test(text) ? text : JSON.stringify(text);
}
