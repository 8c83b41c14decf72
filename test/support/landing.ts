import { expect } from "vitest";
import { startProxy } from "./gitea-proxy.ts";
import { keepPrompt, markdown, project, script } from "./project.ts";

/** Adds its turn's number to a file named after the issue, or resolves a conflict by keeping both sides. */
export const WORKER = `${keepPrompt()}; file=\${FILE:-$(basename "$PWD")}
if grep -qs '^<<<<<<<' "$file"; then grep -v '^[<=>]\\{7\\}' "$file" > new; mv new "$file"; else echo "turn $((n))" >> "$file"; fi
echo "Did turn $((n))."`;

/**
 * A clone of a new repository on `gitea`, from `startGiteaTeam`, which Rostrum reaches through a proxy. Unless the
 * settings name another tracker, it has the issue GT-1, whose request will have the number 2.
 */
export async function landingProject(gitea, settings = {}, { files, env, cli } = {}) {
  const [remote, proxy] = [await gitea.repository(files), await startProxy(gitea.url)];
  const forge = { kind: "gitea", provider: { base_url: proxy.url, repo: remote.repo } };
  const isApart = settings.tracker?.kind !== undefined;
  const where = project({}, { git: false, env: { ...remote.env, ...env }, cli });
  await remote.clone(where.dir);
  const prompt = settings.steps ? "" : undefined;
  where.write({
    "WORKFLOW.md": markdown(
      {
        pull_request: true,
        landing: true,
        polling: { interval_ms: 250 },
        ...settings,
        ...(isApart ? { forge } : { tracker: { ...forge, required_labels: ["agent"], ...settings.tracker } }),
        agents: { worker: script(WORKER), ...settings.agents },
      },
      prompt,
    ),
  });
  const addIssue = (title) => remote.teammate.addIssue({ title, labels: ["agent"] });
  if (!isApart) await addIssue("Add a greeting");

  /** Gitea shows a push on its request a moment after it has taken it. */
  async function pushesShown() {
    for (const { number, head, state } of await remote.pulls()) {
      if (state !== "open") continue;
      await expect.poll(async () => (await remote.pull(number)).head.sha).toBe(await remote.tip(head.ref));
    }
  }

  async function run() {
    await pushesShown();
    await where.json("run");
    await pushesShown();
  }

  /** One `rostrum run`, after which it gives the issue's row of `rostrum status`. */
  async function look(id = "GT-1") {
    await run();
    return where.status(id);
  }

  return {
    ...where,
    ...remote,
    /** `rostrum` is the account. */
    command: where.rostrum,
    proxy,
    addIssue,
    run,
    look,
    /** For a merge, which Gitea puts off while it looks for conflicts. */
    runUntilMerged: (id) => expect.poll(async () => (await look(id)).landing.state).toBe("merged"),
    head: (id = "GT-1") => remote.tip(`rostrum/${id}`),
    /** How many turns the agent has had. */
    turns: () => where.trace("prompt").length,
    /** Waits until the daemon has stored a wait with these words. */
    waitsFor: (words, id = "GT-1") =>
      expect.poll(async () => (await where.status(id))?.landing?.waiting ?? "", { interval: 300 }).toContain(words),
    /** Waits until the request is merged on Gitea. */
    merged: (number = 2) => expect.poll(async () => (await remote.pull(number)).merged).toBe(true),
    async fileOn(branch, path) {
      const { content } = await remote.owner.api("GET", `/contents/${path}?ref=${encodeURIComponent(branch)}`);
      return Buffer.from(content, "base64").toString();
    },
  };
}
