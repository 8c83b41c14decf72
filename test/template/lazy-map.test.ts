import { expect, test } from "vitest";
import { render, renderTemplate } from "../../src/template/prompt.ts";
import { bindScript } from "../../src/template/shell.ts";
import { evaluateWhen } from "../../src/template/when.ts";

const scope = {
  steps: {
    get build() {
      return { status: "succeeded" };
    },
    get other() {
      throw new Error("a step that is not named was read");
    },
  },
  get unnamed() {
    throw new Error("a variable that is not named was read");
  },
};

test("a prompt, a script and a condition read only what they name", () => {
  const template = "{{ steps.build.status }}";
  expect(renderTemplate(template, scope)).toBe("succeeded");
  expect(render({ text: template }, scope, { paths: ["steps.*"], mark: (text) => `<${text}>` })).toBe("<succeeded>");
  expect(Object.values(bindScript(`echo ${template}`, scope).env)).toEqual(["succeeded"]);
  expect(evaluateWhen("steps.build.status == 'succeeded'", scope)).toBe(true);
});

test("a map that is used whole has its fields in order, whichever was read first", () => {
  const context = { map: { a: 1, gone: undefined, call() {}, ["__proto__"]: 2, z: 3 } };
  expect(renderTemplate("{{ map.z }} {{ map }} {{ map.size }}", context)).toBe('3 {"a":1,"__proto__":2,"z":3} 3');
  expect(evaluateWhen("map.z == 3 and map | list == ['a', '__proto__', 'z']", context)).toBe(true);
});

test("a counter leaves the caller's data alone", () => {
  const context = { count: 5 };
  expect(renderTemplate("{% increment count %}{% increment count %}", context)).toBe("56");
  expect(context).toEqual({ count: 5 });
});
