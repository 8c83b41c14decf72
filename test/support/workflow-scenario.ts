// Random workflows with random outcomes, and scripts that act those outcomes out in a real run.
import fc from "fast-check";
import { markdown, script } from "./project.ts";

const oneOf = fc.constantFrom;
const sometimes = (arbitrary, odds = 2) =>
  fc.oneof({ weight: odds, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const upTo = (maxLength, arbitrary) => fc.array(arbitrary, { maxLength });

const texts = oneOf("Done.", "two\nlines", "it's $(id) `x` {{ y }}", "naïve 🙂", "1.10", "a: b # c");
const files = sometimes(oneOf({ flag: "" }, { notes: "ready" }, { notes: "not yet" }), 3);

/** A number picks a condition, or an earlier step, once it is known what there is to pick from. */
const stepShapes = record({
  kind: oneOf("prompt", "run", "skill"),
  when: sometimes(fc.nat(), 3),
  skipIf: sometimes(oneOf({ "file-exists": "flag" }, { "file-contains": { path: "notes", text: "ready" } }), 3),
  route: sometimes(fc.nat()),
  backTo: fc.option(fc.nat(), { nil: undefined, freq: 3 }),
  max_rounds: sometimes(fc.integer({ min: 1, max: 3 })),
  on_error: sometimes(fc.constant("continue"), 3),
  approve: sometimes(fc.constant(true), 5),
  shows: fc.subarray([0, 1, 2, 3, 4, 5]),
});

/** Each kind of step takes its own keys from this. */
const outcomeShapes = record({
  good: oneOf(true, false),
  crashes: sometimes(fc.constant(true), 6),
  text: texts,
  files,
});

const HOOK_CONDITIONS = {
  before_run: "environment == 'production'",
  message_submit: "agent == 'strong'",
  turn_end: "status != 'completed'",
  after_run: "status == 'succeeded'",
  approval_requested: "environment == 'staging'",
  parked: "'round' in reason",
};

export function scenarios() {
  return record({
    form: oneOf("steps", "steps", "steps", "standalone", "standalone", "plan", "react"),
    steps: fc.array(stepShapes, { minLength: 2, maxLength: 5 }),
    outcomes: fc.array(upTo(3, outcomeShapes), { minLength: 6, maxLength: 6 }),
    verify: fc.boolean(),
    max_attempts: sometimes(fc.integer({ min: 1, max: 4 })),
    hooks: upTo(3, record({ event: oneOf(...Object.keys(HOOK_CONDITIONS)), conditional: fc.boolean() })),
    gateFails: sometimes(fc.constant(true), 4),
    environment: sometimes(fc.constant("production"), 1),
    title: texts.filter((text) => !text.includes("\n")),
    labels: fc.subarray(["bug", "hard"]),
    files,
    /** After each run, whether a person says yes to it. */
    answers: upTo(3, oneOf(true, true, false)),
  }).map(build);
}

const pick = (list, number) => list[number % list.length];

function conditionsFor(standalone, earlier) {
  return [
    "environment == 'production'",
    "attempt.number > 1",
    "attempt.number < 2",
    "not feedback",
    ...(standalone ? [] : ["'bug' in issue.labels", "'hard' not in issue.labels"]),
    ...earlier.flatMap((name) => [`steps.${name}.status == 'succeeded'`, `steps.${name}.output != 'Done.'`]),
  ];
}

/** A prompt opens with its step's name, which tells the agent what to do. */
function promptOf(name, shows, standalone, earlier) {
  const values = [
    "{{ environment }} {{ phase }} {{ engine }}",
    "{{ attempt.number }}",
    "{{ attempt.prior_failure_reason }}",
    "{{ feedback }}",
    standalone ? "{{ task_id }}" : "{{ issue.identifier }} {{ issue.title }} {{ issue.labels }} {{ issue.state }}",
    earlier.map((step) => `{{ steps.${step}.status }} {{ steps.${step}.output }}`).join("\n"),
  ];
  return [`[[${name}]]`, ...shows.map((index) => values[index])].join("\n");
}

/** Logs who does what, keeps the prompt, and does what was written for this time. */
const ACT = `#!/bin/bash
who=$1 step=$2
case $who in
  command | hook) ;;
  *) prompt=$(cat; echo .); prompt=\${prompt%.}; [[ $prompt =~ \\[\\[([a-z0-9]+)\\]\\] ]]; step=\${BASH_REMATCH[1]} ;;
esac
printf '%s\\0' "$who" "$step" "$prompt" >> "$OUT/$([ $who = hook ] && echo hooks || echo calls)"
part=$step.$([ $who = command ] && echo command || echo other)
echo >> "$OUT/$part"
next="$OUT/given/$part.$(($(wc -l < "$OUT/$part")))"
if [ -e "$next" ]; then . "$next"; elif [ $who = reviewer -o $who = critic ]; then echo '{"decision":"accept","notes":""}'; fi
`;

const act = (...args) => `"$OUT/act" ${args.join(" ")}`;
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function stepsOf(shapes, standalone) {
  const skills = {};
  const names = shapes.map(({ kind }, index) => `${kind}${index}`);
  const steps = shapes.map(({ kind, when, skipIf, route, backTo, shows, max_rounds, on_error, approve }, index) => {
    const [name, earlier] = [names[index], names.slice(0, index)];
    const conditions = conditionsFor(standalone, earlier);
    const text = promptOf(name, shows, standalone, earlier);
    if (kind === "skill") skills[`skills/${name}.md`] = text;
    const [first, last] = kind === "skill" ? ["critic", "reviewer"] : ["strong", "worker"];
    const goesBack = kind !== "prompt" && backTo !== undefined && index > 0;
    return {
      name,
      [kind]: { prompt: text, run: act("command", name), skill: name }[kind],
      when: when === undefined ? undefined : pick(conditions, when),
      "skip-if": skipIf,
      agent:
        kind === "run" || route === undefined
          ? undefined
          : [{ when: pick(conditions, route), use: first }, { use: last }],
      ...(goesBack && { on_reject: pick(earlier, backTo), max_rounds }),
      on_error,
      approve,
    };
  });
  return { steps, skills };
}

/** A reviewer that fails is asked three times. */
const REVIEWER_TRIES = 3;

/** An outcome as a test file gives it, and the scripts that do the same: the command's, and each of the agent's. */
function outcomeOf(kind, { good, crashes, text, files }, id) {
  const print = (what) => `printf '%s\\n' ${quoted(what)}`;
  const leave = Object.entries(files ?? {}).map(([name, held]) => `printf %s ${quoted(held)} > ${name};`);
  if (kind === "run") {
    const exit = good ? 0 : 3;
    return { given: { exit, output: text, files }, command: [`${leave.join("")} ${print(text)}; exit ${exit}`] };
  }
  if (kind === "checked") {
    if (crashes) return outcomeOf("run", { good: false, text });
    return { ...outcomeOf("skill", { good, text }), command: [""] };
  }
  if (crashes) {
    const crash = `printf %s $who > "$OUT/${id}"; exit 1`;
    return { given: { error: id }, other: Array(kind === "skill" ? REVIEWER_TRIES : 1).fill(crash) };
  }
  if (kind === "prompt") return { given: { reply: text, files }, other: [`${leave.join("")} ${print(text)}`] };
  const given = { decision: good ? "accept" : "reject", notes: text };
  return { given, other: [print(JSON.stringify(given))] };
}

function build({ form, outcomes, max_attempts, gateFails, environment, title, labels, answers, ...shape }) {
  const standalone = form === "standalone";
  const isEngine = form === "plan" || form === "react";
  // `verify` needs a prompt step to go back to.
  const verify = form === "react" || (shape.verify && (isEngine || shape.steps.some(({ kind }) => kind === "prompt")));
  const { steps, skills } = isEngine ? {} : stepsOf(shape.steps, standalone);
  const kinds = {
    ...Object.fromEntries(steps?.map(({ name }, index) => [name, shape.steps[index].kind]) ?? []),
    ...(isEngine && { execute: "prompt" }),
    ...(verify && { verify: "run" }),
    ...(form === "plan" && { plan: "prompt", review: "skill", verify: verify ? "checked" : "skill" }),
  };
  const [given, scripts] = [{}, { act: ACT }];
  for (const [index, [name, kind]] of Object.entries(kinds).entries()) {
    const each = outcomes[index].map((outcome, time) => outcomeOf(kind, outcome, `crashed.${name}.${time}`));
    if (each.length > 0) given[name] = each.map((outcome) => outcome.given);
    for (const part of ["command", "other"]) {
      for (const [time, text] of each.flatMap((outcome) => outcome[part] ?? []).entries())
        scripts[`given/${name}.${part}.${time + 1}`] = text;
    }
  }
  const hooks = [...new Map(shape.hooks.map((hook) => [hook.event, hook])).values()].map(({ event, conditional }) => ({
    event,
    command: act("hook", event),
    when: conditional ? HOOK_CONDITIONS[event] : undefined,
  }));
  if (gateFails && hooks.some(({ event }) => event === "before_run")) {
    given.before_run = [{ exit: 1, output: "not now" }];
    scripts["given/before_run.other.1"] = "echo not now; exit 1";
  }
  const settings = {
    tracker: standalone ? undefined : { kind: "local" },
    engine: isEngine ? form : undefined,
    vars: { environment: "staging" },
    agents: Object.fromEntries(["worker", "strong", "reviewer", "critic"].map((name) => [name, script(act(name))])),
    steps,
    verify: verify ? act("command", "verify") : undefined,
    budget: max_attempts && { max_attempts },
    hooks: hooks.length > 0 ? hooks : undefined,
  };
  const prompt = isEngine ? promptOf("{{ phase }}", shape.steps[0].shows, false, []) : "";
  return {
    files: { "WORKFLOW.md": markdown(settings, prompt), ...skills, ...shape.files },
    scripts,
    answers,
    testCase: {
      name: "the same run",
      issue: standalone ? undefined : { title, labels },
      vars: environment && { environment },
      files: shape.files,
      given,
    },
  };
}

/** A real error names the agent that failed, which only the run could tell. `trace` reads what the scripts left. */
export function withRealErrors(given, trace) {
  const worded = (outcome) =>
    outcome.error ? { error: `agent \`${trace(outcome.error)}\` exited with code 1` } : outcome;
  return Object.fromEntries(Object.entries(given).map(([name, outcomes]) => [name, outcomes.map(worded)]));
}
