import * as z from "zod";
import { agentTableSchema, codexBlockSchema } from "../agents/settings.ts";
import { FORGE_KINDS } from "../forges/forge.ts";
import { HOOK_EVENTS } from "../hooks/events.ts";
import { PROVIDERS, type ProviderKey } from "../http/providers.ts";
import { isMap } from "../model/json.ts";
import { trackerBlockSchema } from "../trackers/settings.ts";
import * as schema from "./schema.ts";

/** A JSON Schema, or a part of one. */
export type JsonSchema = Readonly<Record<string, unknown>>;

export const DRAFT = "http://json-schema.org/draft-07/schema#";
const NUMBER_AS_TEXT = "^-?\\d[\\d_]*(\\.\\d+)?$";

/** For editors: a workflow in YAML or TOML, or a Markdown file's front matter. `rostrum check` finds more than it can. */
export function workflowJsonSchema(): JsonSchema {
  const sections: Record<string, JsonSchema> = topLevelSections();
  const settings = mapValues(schema.TOP_LEVEL_KEYS, (description, key) => ({ ...sections[key], description }));
  const prompt = { ...fromZod(z.string()), description: "The Liquid template that the agent is sent." };
  const meta = { ...closedObject(settings), description: "In TOML, the settings." };
  const root = closedObject({ ...settings, prompt });
  return {
    $schema: DRAFT,
    title: "Rostrum workflow",
    ...root,
    properties: { ...root.properties, meta },
    definitions: {
      agent: fromZod(agentTableSchema),
      hook: hookEntry(),
      route: fromZod(schema.routeEntrySchema),
      schedule: { ...fromZod(schema.scheduleSchema), required: ["name", "cron", "title"] },
      step: step(),
      tracker: tracker(),
    },
  };
}

export function agentsJsonSchema(): JsonSchema {
  return { $schema: DRAFT, title: "Rostrum agents", type: "object", additionalProperties: fromZod(agentTableSchema) };
}

/** Rostrum reads none of a skill's front matter, so any key may stand there. */
export function skillJsonSchema(): JsonSchema {
  const name = schema.text.describe(
    "The skill's name for other tools. Rostrum goes by the name of its file or folder.",
  );
  const description = schema.text.describe("What the skill is for, for other tools. It is not sent to the agent.");
  return { ...fromZod(z.object({ name, description }).partial()), additionalProperties: true };
}

function topLevelSections(): Record<schema.TopLevelKey, JsonSchema> {
  const vars = fromZod(schema.varsSchema);
  return {
    tracker: ref("tracker"),
    forge: { ...fromZod(schema.forgeSchema), allOf: providerKeysByKind(FORGE_KINDS) },
    polling: fromZod(schema.pollingSchema),
    workspace: fromZod(schema.workspaceSchema),
    hooks: hooks(),
    create_review: fromZod(schema.nameOf("skill")),
    agent: fromZod(schema.limitsSchema),
    codex: fromZod(codexBlockSchema),
    agents: { type: "object", additionalProperties: ref("agent") },
    vars,
    template_variables: vars,
    engine: fromZod(schema.engineSchema),
    steps: steps(),
    task: steps(),
    verify: fromZod(schema.text),
    sandbox: { anyOf: [fromZod(z.boolean()), fromZod(schema.sandboxSchema)] },
    budget: fromZod(schema.budgetSchema),
    pull_request: fromZod(schema.pullRequestSchema),
    landing: fromZod(schema.landingSchema),
    schedules: { type: "array", items: ref("schedule") },
    server: fromZod(schema.serverSchema),
    cluster: fromZod(schema.clusterSchema),
  };
}

function tracker(): JsonSchema {
  const kind = z.enum(Object.keys(PROVIDERS)).default("local").describe("Where issues come from.");
  return { ...fromZod(trackerBlockSchema.extend({ kind })), allOf: providerKeysByKind(Object.keys(PROVIDERS)) };
}

/** For each of these kinds: if `kind` is that, then `provider` has only its keys. */
function providerKeysByKind(kinds: readonly string[]): JsonSchema[] {
  const providers = Object.entries(PROVIDERS).filter(([name]) => kinds.includes(name));
  return providers.map(([name, keys]) => ({
    anyOf: [
      { not: { required: ["kind"], properties: { kind: { const: name } } } },
      { properties: { provider: orNull(closedObject(mapValues(keys, providerKey))) } },
    ],
  }));
}

function providerKey({ description, variable, default: usual }: ProviderKey): JsonSchema {
  return { ...fromZod(z.string()), description, default: variable === undefined ? usual : `$${variable}` };
}

function step(): JsonSchema {
  const actions = ["prompt", "run", "skill"].map((key) => ({
    required: [key],
    properties: { [key]: fromZod(schema.text) },
  }));
  const route = { anyOf: [{ not: { type: "array" } }, { type: "array", minItems: 1, items: ref("route") }] };
  return { ...fromZod(schema.stepSchema), oneOf: actions, allOf: [{ properties: { agent: route } }] };
}

function steps(): JsonSchema {
  const byName = { type: "object", minProperties: 1, additionalProperties: ref("step") };
  const item = {
    anyOf: [
      { ...byName, maxProperties: 1 },
      { ...ref("step"), required: ["name"] },
    ],
  };
  return { anyOf: [byName, { type: "array", minItems: 1, items: item }] };
}

function hookEntry(): JsonSchema {
  const { shape } = schema.hookSchema;
  const event = (key: "event" | "operation"): z.ZodType =>
    z.enum(Object.keys(HOOK_EVENTS)).optional().meta({ title: "event", description: shape[key].description });
  const entry = schema.hookSchema.extend({ event: event("event"), operation: event("operation") });
  return { ...fromZod(entry), ...withEither("command", "skill") };
}

function hooks(): JsonSchema {
  const events = mapValues(HOOK_EVENTS, (row) => {
    const one = [fromZod(row.class === "verdict" ? schema.nameOf("skill") : z.string()), ref("hook")];
    return { description: describeEvent(row), anyOf: [...one, { type: "array", items: { anyOf: one } }] };
  });
  const list = { type: "array", items: { ...ref("hook"), ...withEither("event", "operation") } };
  return { anyOf: [list, closedObject({ ...events, timeout_ms: fromZod(schema.hookTimeoutSchema) })] };
}

export function describeEvent(row: { readonly when: string; readonly class: string }): string {
  return `${row.when} (${row.class}).`;
}

function withEither(...keys: string[]): JsonSchema {
  return { anyOf: keys.map((key) => ({ required: [key] })) };
}

/** Draft 7 ignores the siblings of a bare `$ref`. */
function ref(name: string): JsonSchema {
  return { allOf: [{ $ref: `#/definitions/${name}` }] };
}

export function fromZod(source: z.ZodType): JsonSchema {
  const { $schema: _, definitions: __, ...node } = z.toJSONSchema(source, { target: "draft-7", io: "input" });
  return lenient(node);
}

/** Widens a schema to what `SettingsReader` accepts, which normalizes keys and scalars before zod sees them. */
function lenient(node: unknown): JsonSchema {
  // The only schema that refers to itself is that of any JSON value.
  if (!isMap(node) || "$ref" in node) return {};
  const { type, properties, additionalProperties: others, anyOf, items } = node;
  if (Array.isArray(node.enum)) return { ...node, enum: node.enum.flatMap((name) => spellingsOf(String(name))) };
  if (type === "string") return { ...node, type: ["string", "number", "boolean"] };
  if (type === "integer" || type === "number") return { ...node, type: [type, "string"], pattern: NUMBER_AS_TEXT };
  if (Array.isArray(anyOf)) return { ...node, anyOf: anyOf.map(lenient) };
  if (type === "array") return { ...node, items: lenient(items) };
  if (isMap(properties)) {
    const required = Array.isArray(node.required) ? node.required.map(String) : [];
    return { ...node, ...closedObject(mapValues(properties, lenient), required) };
  }
  return isMap(others) ? { ...node, additionalProperties: lenient(others) } : node;
}

/** A map with only these keys, in either spelling. A key with nothing after it counts as left out. */
function closedObject(
  fields: Readonly<Record<string, JsonSchema>>,
  required: readonly string[] = [],
): JsonSchema & { properties: JsonSchema } {
  const entries = Object.entries(fields).flatMap(([key, field]) =>
    spellingsOf(key).map((spelling) => [spelling, required.includes(key) ? field : orNull(field)]),
  );
  return { type: "object", properties: Object.fromEntries(entries), additionalProperties: false };
}

function orNull({ description, default: usual, ...field }: JsonSchema): JsonSchema {
  return { description, default: usual, anyOf: [field, { type: "null" }] };
}

function spellingsOf(name: string): string[] {
  return [...new Set([name, name.replaceAll("_", "-"), name.replaceAll("-", "_")])];
}

function mapValues<T>(
  map: Readonly<Record<string, T>>,
  change: (value: T, key: string) => JsonSchema,
): Record<string, JsonSchema> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}
