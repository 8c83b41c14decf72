import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { isMap } from "../model/json.ts";
import { isWithin, resolveSetting } from "../model/paths.ts";
import type { KeyPath } from "../model/problem.ts";
import { problemAt } from "../model/source.ts";
import { isCheckout, isInRepository } from "../process/git.ts";
import { addressOf, entryFor, isLoopbackHost, parseHostRule } from "../sandbox/hosts.ts";
import type { SandboxSettings } from "../sandbox/sandbox.ts";
import type { WorkflowFiles } from "./files.ts";
import { namedFiles, type Parts } from "./named-files.ts";
import { sandboxSchema } from "./schema.ts";
import type { SettingsReader } from "./settings-reader.ts";
import type { WorkflowDocument } from "./workflow-document.ts";

/** Only `false`, or no key at all, means that there is no sandbox. It is called when all of `files` have been read. */
export function readSandbox(document: WorkflowDocument, files: WorkflowFiles, parts: Parts): SandboxSettings | null {
  const { reader } = document;
  const written = document.get("sandbox");
  if (!document.has("sandbox") || written === false) {
    refuseUnmetRequests(reader, parts);
    return null;
  }
  if (written !== true && !isMap(written)) {
    const message = "`sandbox` must be true or false, without quotes, or a map such as `{ hosts: [example.com] }`";
    reader.error("invalid_value", ["sandbox"], message, written === undefined ? "key" : "value");
  }
  const settings = reader.section(sandboxSchema, isMap(written) ? written : {}, ["sandbox"], "error");
  for (const [index, entry] of settings.hosts.entries()) {
    const why = whyNotHost(entry);
    if (why) reader.error("invalid_value", ["sandbox", "hosts", index], why);
  }
  for (const key of ["read", "write"] as const) {
    for (const [index, entry] of settings[key].entries()) checkPath(reader, ["sandbox", key, index], entry, parts.dir);
  }
  return { ...settings, named: [...new Set([...files.paths(), ...namedFiles(parts)])] };
}

function refuseUnmetRequests({ problems }: SettingsReader, { steps, hooks }: Parts): void {
  const requests = [
    ...hooks.flatMap(({ sandboxed, name, script }) => (sandboxed ? { what: `the hook ${name}`, script } : [])),
    ...steps.flatMap(({ name, action }) =>
      action.kind === "run" && action.unconfined === false ? { what: `the step ${name}`, script: action.script } : [],
    ),
  ];
  for (const { what, script } of requests) {
    const message = `${what} has \`sandbox: true\`, but the workflow has no sandbox; add \`sandbox: true\` at the top level`;
    problems.push(problemAt(script.span, { severity: "error", code: "conflicting_keys", message }));
  }
}

/** It does not repeat an entry that it cannot parse, which may be a URL with a password. */
function whyNotHost(entry: string): string | undefined {
  const rule = parseHostRule(entry);
  if (rule === undefined) {
    if (/^\*(:\d+)?$/.test(entry))
      return "the sandbox cannot allow every host; name each, or a domain as in `*.example.org`";
    const meant = hostMeantBy(entry);
    return meant === undefined
      ? "this is not a host; write one as `example.com`, `*.example.org` or `127.0.0.1:5432`"
      : `an entry of \`hosts\` is only a host, with a port if it needs one, and allows all of it; write \`${meant}\``;
  }
  if (rule.wildcard && /^[\d.]+$|:/.test(rule.host)) return "`*.` goes before a domain, and this is an address";
  if (rule.port !== null || !isLoopbackHost(rule.host)) return undefined;
  return `this machine's ports are forwarded one by one; name one, as in \`${entryFor({ host: rule.host, port: 5432 })}\``;
}

function hostMeantBy(entry: string): string | undefined {
  const [, scheme = "https://", wildcard, rest] = /^(\w+:\/\/)?(\*\.?|\.)?(.*)$/s.exec(entry) ?? [];
  // A range of addresses would be taken for one address and a path.
  if (!URL.canParse(scheme + rest) || /^[\d.]+\/\d+$/.test(entry)) return undefined;
  const meant = (wildcard ? "*." : "") + entryFor(addressOf(new URL(scheme + rest)));
  return parseHostRule(meant) && meant;
}

function checkPath(reader: SettingsReader, at: KeyPath, entry: string, dir: string): void {
  if (/^~[^/]|^\$|\{\{|[*\0]/.test(entry)) {
    const message = "this must be a plain path, with no variable or pattern; only `~/` at its start is expanded";
    return reader.error("invalid_value", at, message);
  }
  const home = homedir();
  const path = resolveSetting(entry, dir, home);
  const checkout = isInRepository(dir) ? checkoutOf(dir) : dir;
  const held = [
    { folder: "/", what: "the whole machine" },
    { folder: home, what: "your whole home folder" },
    { folder: checkout, what: checkout === dir ? "the workflow's folder" : "your checkout" },
    { folder: dir, what: "the workflow's folder" },
  ].find(({ folder }) => isWithin(folder, path))?.what;
  if (at[1] === "write") {
    const what = held ?? (isWithin(path, join(checkout, ".git")) ? "the repository's git data" : undefined);
    const why = "and so have its own code run outside the sandbox; name a narrower folder, such as a cache";
    if (what) reader.error("invalid_value", at, `an agent could change ${what}, ${why}`);
  } else if (held) {
    const message = `an agent can read ${held}, with any secrets there; name only what it needs`;
    reader.report("warning", "wide_sandbox_path", at, message);
  }
}

function checkoutOf(dir: string): string {
  return isCheckout(dir) || dir === dirname(dir) ? dir : checkoutOf(dirname(dir));
}
