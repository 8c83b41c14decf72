// What every forge's `Requests` must do. A driver plays the people and the CI around the adapter.
import { expect, test } from "vitest";

/** An id that no commit has. */
const NO_COMMIT = "1".repeat(40);

/**
 * `start()` gives a driver for a fresh repository whose default branch is `main`. `who` is a key of `logins`.
 *
 * | Driver | Does |
 * |---|---|
 * | `requests` | The adapter, with the token of an account that may push and is no administrator. |
 * | `logins` | `{ self, teammate, stranger, bot }`. The teammate may push, and the stranger may only read. |
 * | `open({ draft })` | Opens a request as `self`, from a new branch that adds a file of 3 lines or more. Gives `{ number, head, path }`. |
 * | `push(number)` | Adds a commit to the request's branch, and gives its id. |
 * | `tip(branch)` | The commit that a branch is at. |
 * | `check(commit, { name, state, description, url })` | Posts a status, as an outside CI does. `state` is passed, failed or pending. |
 * | `job(number, { state, log })` | Runs a job of the forge's own CI on a new or the present head. `state` is failed or canceled. Gives `{ name, head }`. |
 * | `review(number, who, { decision, text, comments })` | Submits a review of the present head. A comment is `{ path, line, text }`. |
 * | `reply(number, who, { path, line, text })` | Answers in the thread on that line. |
 * | `resolve(number, { path, line })` | Resolves the thread on that line. |
 * | `draftReview(number, who, { text, comments })` | Starts a review, and does not submit it. |
 * | `dismiss(number, who)` | Dismisses or withdraws that person's last decision. |
 * | `say(number, who, text)` | Writes a plain comment. |
 * | `close(number)` | Closes the request unmerged. |
 * | `shown(number)` | `{ title, body }`, as the forge has them. |
 * | `protect()` | Makes `main` need one approval. |
 * | `useQueue()` | Gives `main` a merge queue. |
 *
 * `lacks` names what the forge or its driver cannot do: "queue", "bots", "jobs", "resolve", "dismiss", "draftReview".
 */
export function requestsContract(start, { lacks = [] } = {}) {
  const testWith = (ability) => test.skipIf(lacks.includes(ability));
  const opened = async (options = {}) => {
    const driver = await start();
    return { driver, requests: driver.requests, ...(await driver.open(options)) };
  };
  const order = (head, method = "squash") => ({ head, base: "main", method });
  /** A forge may take a moment to work out whether it can merge. */
  async function settledMerge(requests, number, merge) {
    let answer: unknown;
    const attempt = async () => {
      answer = await requests.merge(number, merge);
      return answer.kind;
    };
    await expect.poll(attempt).not.toBe("try_again");
    return answer;
  }
  const lineComments = async (requests, number) =>
    (await requests.reviews(number)).flatMap(({ author, comments }) => comments.map((each) => ({ author, ...each })));

  test("a request is read with its head, and follows a push and its closing", async () => {
    const { driver, requests, number, head } = await opened();
    const open = { state: "open", head, base: "main", draft: false, queued: false, mergeCommit: null };
    expect(await requests.read(number)).toEqual(open);
    const pushed = await driver.push(number);
    await expect.poll(() => requests.read(number)).toEqual({ ...open, head: pushed });
    await driver.close(number);
    expect(await requests.read(number)).toMatchObject({ state: "closed", head: pushed, mergeCommit: null });
    expect(await requests.read(number + 500)).toBeUndefined();
  });

  test("a draft is read as one, and is not merged", async () => {
    const { requests, number, head } = await opened({ draft: true });
    expect(await requests.read(number)).toMatchObject({ state: "open", draft: true });
    expect(await settledMerge(requests, number, order(head))).toEqual({
      kind: "refused",
      why: expect.stringMatching(/draft|work in progress/i),
    });
  });

  test("what changed is listed in any state, back to the time that was given", async () => {
    const { driver, requests, number } = await opened();
    const second = await driver.open({});
    const before = await requests.changed(null);
    expect(before.map((each) => each.number).sort()).toEqual([number, second.number].sort());
    for (const { updated } of before) expect(updated).toMatch(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
    const since = before.map((each) => each.updated).sort()[1];
    const updated = async () => (await requests.changed(since)).find((each) => each.number === number)?.updated ?? "";
    // A forge may count whole seconds, so the review is repeated until the second is over.
    const reviewAndLook = async () => {
      await driver.review(number, "teammate", { decision: "commented", text: "Looking.", comments: [] });
      return (await updated()) > since;
    };
    await expect.poll(reviewAndLook, { interval: 300 }).toBe(true);
    await driver.close(number);
    expect((await updated()) > since).toBe(true);
  });

  test("each check has its latest result, on its own commit only", async () => {
    const { driver, requests, number, head } = await opened();
    expect(await requests.checks(head, number)).toEqual([]);
    const url = "https://ci.example.com/1";
    await driver.check(head, { name: "lint", state: "failed", description: "2 problems", url });
    await driver.check(head, { name: "test", state: "failed", description: "1 failed", url });
    await driver.check(head, { name: "test", state: "passed", description: "All passed", url });
    await driver.check(head, { name: "build", state: "pending", description: "Waiting", url });
    const checks = await requests.checks(head, number);
    expect(checks.toSorted((a, b) => a.name.localeCompare(b.name))).toMatchObject([
      { name: "build", state: "pending" },
      { name: "lint", state: "failed", description: "2 problems", url },
      { name: "test", state: "passed" },
    ]);
    expect(await requests.log(checks.find((check) => check.name === "lint"))).toBeNull();
    expect(await requests.checks(await driver.push(number), number)).toEqual([]);
  });

  test("the base's checks are read without a request", async () => {
    const driver = await start();
    const tip = await driver.tip("main");
    await driver.check(tip, { name: "test", state: "failed", description: "Red", url: "https://ci.example.com/1" });
    expect(await driver.requests.checks(tip)).toMatchObject([{ name: "test", state: "failed" }]);
  });

  testWith("jobs")("a failed job's log is read, without timestamps", async () => {
    const { driver, requests, number } = await opened();
    const { name, head } = await driver.job(number, { state: "failed", log: "compiling\nexpected 2, got 3" });
    const failed = { name: expect.stringContaining(name), state: "failed" };
    await expect.poll(() => requests.checks(head, number)).toMatchObject([failed]);
    const [check] = await requests.checks(head, number);
    expect(await requests.log(check)).toMatch(/^compiling\nexpected 2, got 3$/m);
  });

  testWith("jobs")("a canceled job did not run, and has not failed", async () => {
    const { driver, requests, number } = await opened();
    const { head } = await driver.job(number, { state: "canceled", log: "compiling" });
    await expect.poll(() => requests.checks(head, number)).toMatchObject([{ state: "not_run" }]);
  });

  test("a request for changes has its author, text, head and lines, and the same ids on every reading", async () => {
    const { driver, requests, number, head, path } = await opened();
    expect(await requests.reviews(number)).toEqual([]);
    const comments = [{ path, line: 2, text: "Rename this." }];
    await driver.review(number, "teammate", { decision: "changes_requested", text: "Not yet.", comments });
    const reviews = await requests.reviews(number);
    const author = driver.logins.teammate;
    for (const review of reviews) expect(review).toMatchObject({ author, byBot: false });
    expect(reviews.filter((review) => review.decision === "changes_requested")).toMatchObject([{ commit: head }]);
    expect(reviews.map((review) => review.text).join("\n")).toContain("Not yet.");
    expect(await lineComments(requests, number)).toEqual([{ author, ...comments[0], thread: [] }]);
    expect(await requests.reviews(number)).toEqual(reviews);

    await driver.review(number, "teammate", { decision: "approved", text: "", comments: [] });
    const later = await requests.reviews(number);
    expect(later.at(-1)).toMatchObject({ author, decision: "approved", commit: head });
    expect(reviews.map((review) => review.id)).not.toContain(later.at(-1).id);
    expect(new Set(later.map((review) => review.id)).size).toBe(later.length);
  });

  test("an approval never counts for a commit that was pushed after it", async () => {
    const { driver, requests, number, head } = await opened();
    await driver.review(number, "teammate", { decision: "approved", text: "", comments: [] });
    const pushed = await driver.push(number);
    await expect.poll(async () => (await requests.read(number)).head).toBe(pushed);
    expect(await requests.reviews(number)).toMatchObject([{ decision: "approved", commit: head }]);
  });

  test("an answer in a thread is new, and comes with what was said before it and by whom", async () => {
    const { driver, requests, number, path } = await opened();
    const { stranger, teammate } = driver.logins;
    const comments = [{ path, line: 2, text: "Why?" }];
    await driver.review(number, "stranger", { decision: "commented", text: "", comments });
    const known = (await requests.reviews(number)).map((review) => review.id);
    await driver.reply(number, "teammate", { path, line: 2, text: "Use a constant." });
    const thread = [{ author: stranger, byBot: false, text: "Why?" }];
    expect((await requests.reviews(number)).filter((review) => !known.includes(review.id))).toMatchObject([
      { author: teammate, decision: "commented", comments: [{ path, line: 2, text: "Use a constant.", thread }] },
    ]);
  });

  testWith("resolve")("a resolved thread is left out", async () => {
    const { driver, requests, number, path } = await opened();
    const comments = [1, 3].map((line) => ({ path, line, text: `Line ${line}` }));
    await driver.review(number, "teammate", { decision: "commented", text: "", comments });
    expect(await lineComments(requests, number)).toHaveLength(2);
    await driver.resolve(number, { path, line: 1 });
    expect(await lineComments(requests, number)).toMatchObject([{ line: 3 }]);
  });

  testWith("dismiss")("a dismissed decision is left out", async () => {
    const { driver, requests, number } = await opened();
    await driver.review(number, "teammate", { decision: "approved", text: "", comments: [] });
    expect(await requests.reviews(number)).toHaveLength(1);
    await driver.dismiss(number, "teammate");
    expect(await requests.reviews(number)).toEqual([]);
  });

  testWith("draftReview")("a review that has not been submitted is left out", async () => {
    const { driver, requests, number, path } = await opened();
    await driver.draftReview(number, "self", { text: "Hm.", comments: [{ path, line: 1, text: "Unsure." }] });
    expect(await requests.reviews(number)).toEqual([]);
  });

  testWith("bots")("a bot's review is marked as one", async () => {
    const { driver, requests, number, path } = await opened();
    await driver.review(number, "bot", {
      decision: "commented",
      text: "",
      comments: [{ path, line: 1, text: "Typo" }],
    });
    expect(await requests.reviews(number)).toMatchObject([{ author: driver.logins.bot, byBot: true }]);
  });

  test("the token's account is known, and who may push", async () => {
    const { requests, logins } = await start();
    expect(await requests.self()).toBe(logins.self);
    expect(await requests.mayPush(logins.teammate)).toBe(true);
    expect(await requests.mayPush(logins.stranger)).toBe(false);
    expect(await requests.mayPush("no-such-account")).toBe(false);
  });

  test("plain comments are written and read, apart from those on lines", async () => {
    const { driver, requests, number, path } = await opened();
    await driver.say(number, "teammate", "Thanks.");
    const comments = [{ path, line: 1, text: "On a line." }];
    await driver.review(number, "teammate", { decision: "commented", text: "", comments });
    await requests.comment(number, "Renamed it.");
    expect(await requests.comments(number)).toEqual([
      { author: driver.logins.teammate, text: "Thanks." },
      { author: driver.logins.self, text: "Renamed it." },
    ]);
  });

  test("a new description changes nothing else, and does not reopen", async () => {
    const { driver, requests, number } = await opened({ draft: true });
    const { title } = await driver.shown(number);
    await driver.close(number);
    await requests.describe(number, "Verified.");
    expect(await driver.shown(number)).toEqual({ title, body: "Verified." });
    expect(await requests.read(number)).toMatchObject({ state: "closed" });
  });

  test.each(["squash", "merge"])("a %s moves the base, and the request names the commit", async (method) => {
    const { driver, requests, number, head } = await opened();
    const before = await driver.tip("main");
    expect(await requests.hasQueue("main")).toBe(false);
    expect(await settledMerge(requests, number, order(head, method))).toEqual({ kind: "merged" });
    const mergeCommit = await driver.tip("main");
    expect(mergeCommit).not.toBe(before);
    expect(await requests.read(number)).toMatchObject({ state: "merged", head, mergeCommit });
  });

  test("a head that has moved is not merged", async () => {
    const { driver, requests, number, head } = await opened();
    const before = await driver.tip("main");
    await driver.push(number);
    expect(await requests.merge(number, order(head))).toEqual({ kind: "try_again" });
    expect(await requests.merge(number, order(NO_COMMIT))).toEqual({ kind: "try_again" });
    expect(await driver.tip("main")).toBe(before);
  });

  test("a rule of the forge refuses the merge with a reason, and nothing merges by itself once it is met", async () => {
    const { driver, requests, number, head } = await opened();
    await driver.protect();
    expect(await settledMerge(requests, number, order(head))).toEqual({
      kind: "refused",
      why: expect.stringMatching(/approv/i),
    });
    await driver.review(number, "teammate", { decision: "approved", text: "", comments: [] });
    expect(await requests.read(number)).toMatchObject({ state: "open", queued: false });
    expect(await settledMerge(requests, number, order(head))).toEqual({ kind: "merged" });
  });

  testWith("queue")("with a merge queue, exactly the head is handed over", async () => {
    const { driver, requests, number, head } = await opened();
    await driver.useQueue();
    const [before, pushed] = [await driver.tip("main"), await driver.push(number)];
    expect(await requests.hasQueue("main")).toBe(true);
    expect(await requests.merge(number, order(head))).toEqual({ kind: "try_again" });
    expect(await requests.read(number)).toMatchObject({ queued: false });
    expect(await requests.merge(number, order(pushed))).toEqual({ kind: "queued" });
    expect(await requests.read(number)).toMatchObject({ state: "open", queued: true });
    expect(await driver.tip("main")).toBe(before);
  });

  test("a token that may push lacks no right", async () => {
    const { requests } = await opened();
    expect(await requests.missingRights(null, true)).toEqual([]);
    expect(await requests.missingRights("main", false)).toEqual([]);
  });
}
