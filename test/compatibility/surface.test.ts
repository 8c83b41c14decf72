import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { createProgram } from "../../src/cli/program.ts";
import { HOOK_EVENTS, isKnownOperation, samplePayload } from "../../src/hooks/events.ts";
import { PROVIDERS, providerKeys } from "../../src/http/providers.ts";
import * as library from "../../src/index.ts";
import { createApp } from "../../src/server/routes/app.ts";
import { describeScope, RUN_VARIABLES } from "../../src/template/scope.ts";
import { testFileJsonSchema } from "../../src/testing/json-schema.ts";
import { skillJsonSchema, workflowJsonSchema } from "../../src/workflow/json-schema.ts";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");

function commandsOf(command, above = "") {
  const name = `${above}${command.name()}`;
  const flags = command.options.flatMap(({ short, long }) => [short, long]).filter(Boolean);
  return [
    name,
    ...flags.map((flag) => `${name} ${flag}`),
    ...command.commands.flatMap((sub) => commandsOf(sub, `${name} `)),
  ];
}

/** Each key and each choice of a JSON Schema, in its spelling with underscores. */
function keysIn(node, path) {
  const keys = Object.entries(node.properties ?? {}).filter(([key]) => !key.includes("-") && key !== "meta");
  return [
    ...(node.enum ?? []).map((choice) => `${path}=${choice}`),
    ...keys.flatMap(([key, inner]) => [`${path}.${key}`, ...keysIn(inner, `${path}.${key}`)]),
    ...(node.items ? keysIn(node.items, `${path}[]`) : []),
    ...(node.additionalProperties ? keysIn(node.additionalProperties, `${path}.NAME`) : []),
    ...[node.anyOf, node.oneOf, node.allOf]
      .flatMap((options) => options ?? [])
      .flatMap((option) => keysIn(option, path)),
  ];
}

function fieldsOf(value, path) {
  const isShape = typeof value?.get === "function";
  const entries = isShape ? [...value] : Object.entries(typeof value === "object" ? (value ?? {}) : {});
  return [path, ...entries.flatMap(([key, inner]) => fieldsOf(isShape ? inner.fields : inner, `${path}.${key}`))];
}

const schema = workflowJsonSchema();
const SURFACE = {
  exports: [
    ...Object.keys(library),
    ...[...read("../../src/index.ts").matchAll(/type (\w+)|type \{ (.*?) \}/g)].flatMap(([, one, many]) =>
      (one ?? many).split(", "),
    ),
  ],
  commands: commandsOf(createProgram()),
  keys: [
    ...Object.entries({ workflow: schema, ...schema.definitions }).flatMap(([name, node]) => keysIn(node, name)),
    ...keysIn(skillJsonSchema(), "skill"),
    ...keysIn(testFileJsonSchema(), "tests"),
    ...Object.keys(PROVIDERS).flatMap((kind) => [
      `tracker.kind=${kind}`,
      ...[...providerKeys(kind).keys()].map((key) => `${kind}.${key}`),
    ]),
  ],
  variables: fieldsOf(
    describeScope({ hasIssue: true, vars: {}, steps: new Map([["NAME", 0]]), stepsRun: 1 }).fields,
    "",
  )
    .slice(1)
    .map((name) => name.slice(1)),
  environment: RUN_VARIABLES,
  metrics: [...read("../../src/server/metrics.ts").matchAll(/#(?:gauge|counter|histogram)\(\s*"(\w+)"/g)].map(
    ([, name]) => `rostrum_${name}`,
  ),
  routes: createApp({}).routes.flatMap(({ method, path }) => (method === "ALL" ? [] : `${method} ${path}`)),
  payloads: Object.keys(HOOK_EVENTS)
    .filter(isKnownOperation)
    .flatMap((event) => fieldsOf(samplePayload(event), event)),
  events: [
    ...read("../../src/model/event.ts")
      .match(/^interface Fields \{.*?^\}/ms)[0]
      .matchAll(/^ {2}(\w+):/gm),
  ].map(([, type]) => type),
};

const RECORDED = JSON.parse(read("surface.json"));
const without = (names, others) => [...new Set(names)].filter((name) => !others.includes(name));

test.each(Object.keys(RECORDED))("none of the released %s has gone", (kind) => {
  expect(without(RECORDED[kind], SURFACE[kind])).toEqual([]);
});

test.each(Object.keys(SURFACE))("all of today's %s are recorded in surface.json", (kind) => {
  expect(without(SURFACE[kind], RECORDED[kind])).toEqual([]);
});
