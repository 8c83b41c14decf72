import { expect, test } from "vitest";
import { render, renderTemplate } from "../../src/template/prompt.ts";

const SCOPE = {
  issue: { identifier: "R-1", title: "Fix it", description: null, labels: ["a", "b"] },
  steps: { plan: { status: "succeeded", output: "steps" } },
  rules: ["x", "y"],
};
const MARKING = {
  paths: ["issue.title", "issue.description", "issue.labels", "steps.*.output"],
  mark: (text) => `<${text}>`,
};

test.each([
  ["{{ issue.identifier }}: {{ issue.title }}{{ issue.description }}", "R-1: <Fix it>"],
  ["{{ issue.title | upcase | truncate: 5 }} {{ 'a ' | append: issue.title | raw }}", "<FI...> <a Fix it>"],
  ["{{ steps.plan.status }} {{ steps.plan.output }} {{ steps }}", `succeeded <steps> <${JSON.stringify(SCOPE.steps)}>`],
  ["{% assign key = 'title' %}{{ key }} {{ issue[key] }}", "title <Fix it>"],
  ["{% assign one = issue %}{% assign two = one.title %}{{ two }}", "<Fix it>"],
  ["{% capture t %}[{{ issue.title }}]{% endcapture %}{% if t == '[Fix it]' %}{{ t }}{% endif %}", "<[Fix it]>"],
  ["{% for label in issue.labels %}{{ forloop.index }}{{ label.name }}{% endfor %}", "1<a>2<b>"],
  ["{% for rule in rules %}{{ rule }}{{ last }}{% assign last = issue.title %}{% endfor %}", "xy<Fix it>"],
  ["{% liquid\necho issue.title\n%} {% cycle issue.title, 'b' %}", "<Fix it> <Fix it>"],
  ["{% if issue.labels contains 'a' %}Check {{ rules }}.{% else %}{{ issue.title }}{% endif %}", "Check x, y."],
  ["{% case 1 %}{% when 1 %}{% unless false %}{{ issue.title }}{% endunless %}{% endcase %}", "<Fix it>"],
])("%j marks what it prints of the marked values, and nothing else", (source, text) => {
  expect(render({ text: source }, SCOPE, MARKING)).toBe(text);
  expect(renderTemplate(source, SCOPE)).toBe(text.replace(/[<>]/g, ""));
});
