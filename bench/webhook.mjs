// How soon a review on a real Gitea reaches the agent through a signed webhook, at the default polling interval.
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { checkoutOf, until, withGitea } from "./support/daemon.mjs";
import { median } from "./support/measure.mjs";
import { withCleanUp } from "./support/test-support.mjs";

const REVIEWS = 7;

async function measure(gitea) {
  const repository = await gitea.repository();
  const { teammate } = repository;
  for (let n = 1; n <= REVIEWS; n++) await teammate.addIssue({ title: `Issue ${n}` });
  const secret = randomUUID();
  const checkout = await checkoutOf(
    { ...repository, env: { ...repository.env, WEBHOOK_SECRET: secret } },
    {
      agent: 'cat >> "$HOME/prompts"; echo more >> "file-$(basename "$PWD")"',
      server: { port: 0, webhook_secret: "$WEBHOOK_SECRET" },
      landing: true,
    },
  );
  const prompts = join(checkout.home, "prompts");
  writeFileSync(prompts, "");
  const daemon = checkout.serve();
  const { url } = await until("the server", () => daemon.assertAlive() ?? daemon.log.find((line) => line.url));
  const events = ["push", "status", "pull_request", "issue_comment"];
  await repository.webhook(new URL("/webhooks/forge", url).href, secret, events);
  async function areAllAtRest() {
    const issues = await checkout.issues();
    return issues.filter(({ landing }) => /a person to merge/.test(landing?.waiting ?? "")).length === REVIEWS;
  }
  await until("the requests", areAllAtRest, { everyMs: 1000 });

  const [sent, toAgent] = [[], []];
  for (const { number } of await repository.pulls()) {
    const text = `Please change number ${number}.`;
    await teammate.requestChanges(number, text);
    sent.push(Date.now());
    await until("the round", () => readFileSync(prompts, "utf8").includes(text), { everyMs: 10 });
    toAgent.push(Date.now() - sent.at(-1));
    await until("the reply", async () => (await repository.comments(number)).length > 0, { everyMs: 500 });
    await until("the round's end", areAllAtRest, { everyMs: 1000 });
  }
  const rounds = (await checkout.events()).filter(({ type }) => type === "landing_round");
  if (rounds.length !== REVIEWS) throw new Error(`${REVIEWS} reviews had ${rounds.length} rounds`);
  const toRound = rounds.map(({ at }, index) => at - sent[index]);
  return [
    { what: `from a review to its round, median of ${REVIEWS}`, value: median(toRound), unit: "ms" },
    { what: "  the slowest", value: Math.max(...toRound), unit: "ms", target: { atMost: 2000 } },
    { what: "until the agent has its prompt, median", value: median(toAgent), unit: "ms" },
    { what: "  the slowest", value: Math.max(...toAgent), unit: "ms" },
    { what: "load average after", value: loadavg()[0], unit: "" },
  ];
}

export default () => withCleanUp(() => withGitea(measure));
