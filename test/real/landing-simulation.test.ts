// The real daemon lands issues while people, CI, the network and crashes do what a seed says. The seed fixes their moves
// and not the daemon's timing, so a failure lists what happened. `SEED=7 RUNS=20` plays twenty other seeds.
import { createHash, createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { brokenPromises, owed } from "../support/landing-oracle.ts";
import { BOT, startWorld, WEBHOOK_SECRET } from "../support/landing-world.ts";

const TITLES = ["A shared change", "A careless change", "A shared, careless change", "A change"];
const seeds = Array.from({ length: Number(process.env.RUNS ?? 2) }, (_, n) => Number(process.env.SEED ?? 1) + n);

/** What the forge does in place of an answer. */
const FAULTS = {
  "is down": () => ({ status: 503, body: "Service Unavailable" }),
  "sends a login page": () => ({ headers: { "content-type": "text/html" }, body: "<html>approved, success</html>" }),
  "sends other JSON": () => ({ body: { state: "success", merged: true } }),
  "acts, and loses its answers": (response) => void Object.assign(response, { end: () => response.destroy() }),
};

class Simulation {
  history = [];
  /** The requests on which a person has done something since Rostrum last read their reviews. */
  #raced = new Set();
  #fault = { left: 0 };
  #draws = 0;
  #rounds = 0;

  constructor(world, seed) {
    Object.assign(this, world, { world, seed });
    const { github, team } = world;
    world.neglected = `GH-${1 + this.below(TITLES.length)}`;
    world.awaited = world.merge === "green" ? /the check lint did not run/ : /a trusted person's approval/;
    github.intercept = (request, response) => this.#intercept(request, response);
    this.mergeOnForge = team.merge;
    team.merge = (number, order) => this.#mergeByRostrum(team.pullAt(number), order);
  }

  below(count) {
    return (
      createHash("sha256")
        .update(`${this.seed} ${this.#draws++}`)
        .digest()
        .readUInt32BE() % count
    );
  }

  pick(choices) {
    return choices[this.below(choices.length || 1)];
  }

  pulls(state = "open") {
    return this.team.pulls().filter((pull) => pull.state === state);
  }

  /** One issue never gets what it waits for, and nobody merges or closes it, so that every run ends with a wait. */
  isNeglected(pull) {
    return this.nameOf(pull) === this.world.neglected;
  }

  #intercept({ method, path }, response) {
    // After a failed read of an issue the daemon pauses for many seconds, which other tests cover.
    if (this.#fault.left > 0 && !/\/issues(\/\d{1,3}\b.*)?$/.test(path)) {
      this.#fault.left--;
      const reply = FAULTS[this.#fault.kind](response);
      if (reply) return reply;
    }
    const [, number, part] = /\/pulls\/(\d+)\/(\w+)$/.exec(path) ?? [];
    if (part === "reviews") this.#raced.delete(Number(number));
    // No client can know of what happens between its last look and its merge, so this forge refuses such a merge.
    if (method === "PUT" && this.#raced.has(Number(number)))
      return { status: 405, body: { message: "Base branch was modified. Review and try the merge again." } };
  }

  #mergeByRostrum(pull, order) {
    const checks = Object.fromEntries(this.checksOn(pull.sha).map(({ name, state }) => [name, state]));
    const before = { name: this.nameOf(pull), head: pull.sha, base: this.github.tip("main"), time: Date.now() };
    this.#merge(pull, order);
    this.merges.push({ ...before, commit: pull.mergeCommit, checks, reviews: [...pull.reviews] });
    this.history.push(`Rostrum merges ${before.name}`);
    return pull;
  }

  #merge(pull, order) {
    this.mergeOnForge(pull.number, order);
    this.github.issues.find(({ identifier }) => identifier === this.nameOf(pull)).state = "closed";
    this.startChecks(pull.mergeCommit);
  }

  #pushToBase(files) {
    this.push("main", files);
    this.startChecks(this.github.tip("main"));
    for (const { number } of this.pulls()) this.#raced.add(number);
  }

  #mendBase() {
    const bad = this.filesOf("main").match(/^(bug-.*|broken)$/gm) ?? [];
    if (bad.length > 0) this.#pushToBase(Object.fromEntries(bad.map((path) => [path, null])));
  }

  /** Each review has a line of its own, so that no thread repeats an earlier cause. */
  #review(pull, who, decision) {
    const isTrusted = who === "teammate" || who === BOT;
    const words = () => `${isTrusted ? "CAUSE-review" : "UNTRUSTED"}-${this.team.nextId()}`;
    const place = { path: this.nameOf(pull), line: this.team.nextId() };
    const text = decision === "changes_requested" || !isTrusted ? words() : "";
    const comments = decision === "approved" ? [] : [{ ...place, text: words() }];
    const causes = isTrusted ? [text, ...comments.map((comment) => comment.text)].filter(Boolean) : [];
    Object.assign(this.team.review(pull.number, who, { decision, text, comments }), { causes });
    this.#raced.add(pull.number);
    return place;
  }

  /** CI starts on new heads, and gives the results for which `isDue` holds. */
  #runChecks(isDue) {
    for (const check of this.team.results.filter(({ state }) => state === "pending")) {
      if (isDue()) this.finishCheck(check);
    }
    for (const pull of this.pulls()) {
      this.startChecks(pull.sha);
      if (this.merge !== "green" || !this.isNeglected(pull)) continue;
      this.checksOn(pull.sha).find(({ name }) => name === "lint").state = "canceled";
    }
  }

  async #serve() {
    this.daemon = await this.where.serve("--port", "0");
  }

  async #deliverWebhooks({ sha }) {
    const address = () => /http:\/\/127\.0\.0\.1:\d+/.exec(this.daemon.stdout + this.daemon.stderr)?.[0];
    await expect.poll(address).toBeDefined();
    const body = JSON.stringify({ check_run: { head_sha: sha } });
    const headers = {
      "x-hub-signature-256": `sha256=${createHmac("sha256", WEBHOOK_SECRET).update(body).digest("hex")}`,
    };
    const deliver = async () => (await fetch(`${address()}/webhooks/forge`, { method: "POST", headers, body })).status;
    expect(await Promise.all([deliver(), deliver(), deliver()])).toEqual([202, 202, 202]);
  }

  async #accept(pull) {
    const [name, time] = [this.nameOf(pull), Date.now()];
    if (this.isNeglected(pull)) return;
    const { message } = await this.where.json("accept", name);
    const commit = /^accepted (\w+)/.exec(message)?.[1];
    if (commit) this.accepted.push({ name, commit, time });
  }

  /** Each move is made once in a run, or as often as its number says. Those that take a request get an open one. */
  moves = [
    ["a teammate pushes", (pull) => this.push(pull.head, { [`note-${this.team.nextId()}`]: "A note\n" })],
    ["a teammate pushes a bug", (pull) => this.push(pull.head, { [`bug-${this.team.nextId()}`]: "A bug\n" })],
    ["the base moves", () => this.#pushToBase({ [`other-${this.team.nextId()}`]: "Other work\n" }), 2],
    ["the base changes the list", () => this.#pushToBase({ list: `${this.read("main", "list")}a person\n` })],
    ["the base grows strict", () => this.#pushToBase({ strict: "yes\n" })],
    ["the base breaks", () => this.#pushToBase({ broken: "yes\n" })],
    ["the base is mended", () => this.#mendBase(), 3],
    ["a check is canceled", (pull) => Object.assign(this.checksOn(pull.sha).find(isPending) ?? {}, CANCELED)],
    ["a teammate requests changes", (pull) => this.#review(pull, "teammate", "changes_requested"), 2],
    ["a bot comments", (pull) => this.#review(pull, BOT, "commented")],
    ["a bot approves", (pull) => this.#review(pull, BOT, "approved")],
    ["an unlisted bot requests changes", (pull) => this.#review(pull, "other[bot]", "changes_requested")],
    ["a stranger requests changes", (pull) => this.#review(pull, "stranger", "changes_requested")],
    ["a stranger approves", (pull) => this.#review(pull, "stranger", "approved")],
    [
      "a teammate answers a stranger",
      (pull) => {
        const [place, text] = [this.#review(pull, "stranger", "commented"), `CAUSE-review-${this.team.nextId()}`];
        Object.assign(this.team.reply(pull.number, "teammate", { ...place, text }), { causes: [text] });
      },
    ],
    ["a teammate approves", (pull) => !this.isNeglected(pull) && this.#review(pull, "teammate", "approved"), 4],
    ["a person accepts", (pull) => this.#accept(pull)],
    [
      "a person merges",
      (pull) => {
        if (this.isNeglected(pull) || this.team.obstacle(pull)) return;
        this.#merge(pull, { method: this.pick(["merge", "squash"]) });
        for (const { number } of this.pulls()) this.#raced.add(number);
      },
    ],
    ["a person closes", (pull) => this.isNeglected(pull) || this.team.close(pull.number)],
    ["a person reopens", () => Object.assign(this.pulls("closed")[0] ?? {}, { state: "open" }), 2],
    ["a webhook comes three times", (pull) => this.#deliverWebhooks(pull), 2],
    ...Object.keys(FAULTS).map((kind) => [
      `the forge ${kind}`,
      () => (this.#fault = { kind, left: 3 + this.below(12) }),
    ]),
    ["the daemon is killed", () => this.daemon.kill("SIGKILL").then(() => this.#serve()), 3],
  ];

  async play() {
    for (const title of TITLES) this.github.add({ title });
    await this.#serve();
    await expect.poll(() => this.github.pulls.length).toBeGreaterThan(0);
    const left = this.moves.flatMap(([what, move, times = 1]) => Array(times).fill({ what, move }));
    while (left.length > 0) {
      const [{ what, move }] = left.splice(this.below(left.length), 1);
      const [pull, calls] = [this.pick(this.pulls()), 2 + this.below(30)];
      if (pull || move.length === 0) {
        this.history.push(move.length === 0 ? what : `${what}: ${this.nameOf(pull)} at ${pull.sha.slice(0, 8)}`);
        await move(pull);
      }
      // Checks draw from a count of their own, since how many are pending depends on timing.
      const draws = this.#draws;
      this.#runChecks(() => this.below(2) === 0);
      this.#draws = draws + 100;
      const until = this.github.requests.length + calls;
      await expect.poll(() => this.github.requests.length, { interval: 10 }).toBeGreaterThanOrEqual(until);
    }
  }

  /** From now on people and CI do their part, for all but the neglected issue. Gives what Rostrum still owes. */
  async cooperate() {
    this.#mendBase();
    for (const check of this.team.results) if (check.state === "canceled") check.state = "pending";
    this.#runChecks(() => true);
    for (const pull of this.pulls()) {
      const last = pull.reviews.findLast(({ author }) => author === this.team.logins.teammate);
      const isApproved = last?.decision === "approved" && last.commit === pull.sha;
      if (this.merge === "approved" && !isApproved && !this.isNeglected(pull))
        this.#review(pull, "teammate", "approved");
    }
    // A command costs a process, so it is mostly put off until the forge shows that little is left.
    const left = this.pulls().filter((pull) => !this.isNeglected(pull));
    if (left.length > 0 && ++this.#rounds % 20 > 0) return left.map((pull) => `${this.nameOf(pull)} is not merged`);
    const { issues } = await this.where.json("status");
    return this.github.issues.flatMap(({ identifier }) =>
      owed(
        this.world,
        identifier,
        issues.find(({ issue }) => issue === identifier),
      ),
    );
  }
}

const CANCELED = { state: "canceled" };
const isPending = ({ state }) => state === "pending";

test.for(seeds)(
  "only tested and approved work is merged, each cause is answered once, and no issue is stranded (seed %i)",
  { timeout: 360_000 },
  async (seed, { onTestFailed }) => {
    const world = await startWorld(seed % 2 === 1 ? "green" : "approved");
    const simulation = new Simulation(world, seed);
    let status = "";
    onTestFailed(() => console.error([`neglected: ${world.neglected}`, ...simulation.history, status].join("\n")));

    await simulation.play();
    expect(brokenPromises(world)).toEqual([]);
    try {
      await expect.poll(() => simulation.cooperate(), { interval: 200, timeout: 180_000 }).toEqual([]);
    } finally {
      status = (await world.where.rostrum("status")).stdout;
    }
    expect(brokenPromises(world)).toEqual([]);

    for (const pull of simulation.pulls()) {
      const { message } = await world.where.json("explain", world.nameOf(pull));
      expect(message).toMatch(message.includes("parked") ? /landing\.max_rounds/ : world.awaited);
    }
  },
);
