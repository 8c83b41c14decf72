import { describe, expect, test } from "vitest";
import { requestsContract } from "./requests-contract.ts";
import { scripted, withRequest } from "./scripted.ts";

describe.each(["github", "gitlab"])("%s", (kind) => {
  requestsContract(async () => {
    const { team, requests } = await scripted(kind);
    return { ...team, requests };
  });

  test("a quiet request, with checks and reviews, costs few counted calls", async () => {
    const { server, team, forge, requests, number, head, path } = await withRequest(kind);
    team.job(number, { state: "passed" });
    team.review(number, "teammate", { decision: "approved", comments: [{ path, line: 1, text: "Nice." }] });
    let since = null;
    const cost = async (calls) => {
      await calls();
      const before = server.counted().length;
      await calls();
      return server.counted().length - before;
    };
    const look = () => Promise.all([requests.read(number), requests.checks(head, number), requests.reviews(number)]);
    const poll = async () => {
      since = (await requests.changed(since))[0].updated;
    };
    expect(await cost(look)).toBe({ github: 1, gitlab: 4 }[kind]);
    expect(await cost(poll)).toBe({ github: 0, gitlab: 1 }[kind]);
    team.job(number, { name: "lint", state: "failed" });
    expect(await cost(look)).toBe({ github: 1, gitlab: 5 }[kind]);
    await forge.remote();
    server.requests.length = 0;
    await Promise.all([forge.remote(), forge.remote()]);
    expect(server.requests).toEqual([]);
  });

  test("a failure is not remembered", async () => {
    const { server, forge, requests } = await scripted(kind);
    server.intercept = () => ({ status: 502 });
    await expect(forge.remote()).rejects.toMatchObject({ retryable: true });
    await expect(requests.mayPush("teammate")).rejects.toMatchObject({ retryable: true });
    server.intercept = () => undefined;
    expect(await forge.remote()).toMatchObject({ url: server.cloneUrl });
    expect(await requests.mayPush("teammate")).toBe(true);
  });

  test("every page of checks, threads and changes is read", async () => {
    const { server, team, requests, number, head, path, checks } = await withRequest(kind);
    const lines = Array.from({ length: 120 }, (_, index) => index + 1);
    for (const line of lines) {
      team.job(number, { name: `job ${line}`, state: line === 120 ? "failed" : "passed" });
      team.check(head, { name: `status ${line}`, state: line === 120 ? "failed" : "passed" });
      server.pulls.push({ ...server.pulls[0], number: 1000 + line, updated: line * 1e6 });
    }
    team.review(number, "teammate", {
      decision: "commented",
      comments: lines.map((line) => ({ path, line, text: "Hm." })),
    });
    team.resolve(number, { path, line: 110 });
    expect((await checks()).filter(({ state }) => state === "failed")).toHaveLength(2);
    const commented = (await requests.reviews(number)).flatMap(({ comments }) => comments.map(({ line }) => line));
    expect(commented).toEqual(lines.filter((line) => line !== 110));
    expect(await requests.changed(null)).toHaveLength(50);
    expect(await requests.changed(new Date(60e6).toISOString())).toHaveLength(100);
  });

  test.each([{ body: "<html>" }, { body: {} }, { body: [{}] }, { status: 500 }, { status: 404 }])(
    "the answer %j is no check, review, deletion, comment or merge",
    async (reply) => {
      const { server, requests, number, checks, merge } = await withRequest(kind);
      server.intercept = () => reply;
      const calls = [() => requests.reviews(number), () => requests.read(number), () => requests.comment(number, "x")];
      for (const call of [checks, merge, ...calls]) {
        await expect(call()).rejects.toMatchObject({ name: "TrackerError" });
      }
      server.intercept = ({ method }) => (method === "PUT" && reply.status !== 404 ? reply : undefined);
      if (reply.status !== 404) await expect(merge()).rejects.toMatchObject({ name: "TrackerError" });
    },
  );

  test("a state that is not known is pending", async () => {
    const { team, number, states } = await withRequest(kind);
    team.job(number, { state: "passed", fields: { status: "constructor" } });
    expect(await states()).toEqual({ unit: "pending" });
  });

  test("of a huge log the end is kept, in whole lines and without the token", async () => {
    const { server, team, requests, number, checks } = await withRequest(kind);
    team.job(number, { state: "failed", log: `${`${"é".repeat(500)}\n`.repeat(4000)}token ${server.token}` });
    const log = await requests.log((await checks())[0]);
    expect(log).toMatch(/^\[the start was cut\]\né{500}\n/);
    expect(log.endsWith("\ntoken [redacted]")).toBe(true);
    expect(Buffer.byteLength(log)).toBeLessThan(1024 * 1024);
  });

  test.each(["squash", "merge"])("a %s puts no title on the base that closes another issue", async (method) => {
    const { team, merge } = await withRequest(kind, { title: "Fixes #7 again" });
    expect(await merge(method)).toEqual({ kind: "merged" });
    expect(team.git(["log", "-1", "--format=%B", "main"])).toContain("Fixes ref #7 again");
    expect(team.git(["log", "-1", "--format=%P", "main"]).split(" ")).toHaveLength(method === "merge" ? 2 : 1);
  });

  test.each([false, true])("a push just before the merge is not merged (queue: %s)", async (queue) => {
    const { server, team, number, merge } = await withRequest(kind);
    team.rules.queue = queue;
    server.intercept = ({ method, body }) => {
      if (method !== "GET" && !body.query?.startsWith("query")) team.push(number);
    };
    expect(await merge()).toEqual({ kind: "try_again" });
    expect(team.pullAt(number)).toMatchObject({ state: "open", queued: null });
  });

  test.each(["merged", "queued"])("a request that is %s gives the same answer again", async (answer) => {
    const { team, merge } = await withRequest(kind);
    team.rules.queue = answer === "queued";
    expect([await merge(), await merge()]).toEqual([{ kind: answer }, { kind: answer }]);
  });

  test("another base, or a forge that is undecided, means another try; a queue's rule is a refusal", async () => {
    const { team, merge } = await withRequest(kind);
    expect(await merge("squash", "release")).toEqual({ kind: "try_again" });
    team.rules.undecided = true;
    expect(await merge()).toEqual({ kind: "try_again" });
    Object.assign(team.rules, { undecided: false, queue: true, approvals: 1 });
    expect(await merge()).toEqual({ kind: "refused", why: expect.stringMatching(/approv/) });
  });

  test("a token that may not merge is refused, and its missing rights are named", async () => {
    const { server, team, requests, merge } = await withRequest(kind);
    team.rules.mayMerge = false;
    expect(await merge()).toEqual({ kind: "refused", why: expect.stringMatching(/token/) });
    expect(await requests.missingRights(null, false)).toEqual([]);
    server.requests.length = 0;
    server.intercept = ({ path }) => (/(check-runs|pipelines)$/.test(path) ? { status: 403 } : undefined);
    expect(await requests.missingRights(null, true)).toEqual([
      expect.stringMatching(/^read (check runs|pipelines)/),
      expect.stringMatching(/^merge/),
    ]);
    expect(server.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });
});
