import { describe, expect, test } from "vitest";
import { newLanding } from "../../src/model/landing.ts";
import {
  aheadOf,
  byAge,
  changedBetween,
  firstInLine,
  isInLine,
  lookAfterMove,
  requestNumberOf,
  timeToNextLook,
} from "../../src/scheduler/watching.ts";

const [POLL, HOUR] = [30_000, 3_600_000];
const workflow = { pollMs: POLL, tracker: { comments: true } };

/** Complete work with an open request, which waits for `kind`. */
function waiting(kind, { id = "1", in_line = false, landing, ...more } = {}) {
  return {
    issue: { id, identifier: `R-${id}` },
    standing: { kind: "complete", fingerprint: null },
    pull_request: "https://forge.example/acme/widgets/pulls/7",
    landing: { ...newLanding(0), head: "head", waiting: { kind, message: "", in_line }, ...landing },
    ...more,
  };
}

test("a request's number is the end of its address", () => {
  const numbers = ["https://h/a/pull/12", "https://h/a/-/merge_requests/3/", "https://h/1/a", null].map((url) =>
    requestNumberOf({ pull_request: url }),
  );
  expect(numbers).toEqual([12, 3, undefined, undefined]);
});

describe("the time to the next look", () => {
  /** The times of the looks that nothing prompts, each at the first poll after it is due. */
  function looksUntil(end, record) {
    const times = [];
    for (let now = 0; now <= end; now += Math.max(1, Math.ceil(timeToNextLook(record, workflow, now) / POLL)) * POLL) {
      times.push(now / POLL);
    }
    return times;
  }

  test.each(["person", "turn", "conflict"])("soon grows to 120 polls in a wait for a %s", (kind) => {
    expect(looksUntil(3 * HOUR, waiting(kind))).toEqual([0, 4, 36, 156, 276]);
  });

  test.each(["checks", "forge", "base", "refused"])("is an eighth of a wait for %s, which nothing prompts", (kind) => {
    const delays = [0, 16 * POLL, 100 * HOUR].map((now) => timeToNextLook(waiting(kind), workflow, now));
    expect(delays).toEqual([0, 2 * POLL, 120 * POLL]);
  });

  test("does not start anew as the line moves, and is short while a check runs", () => {
    const delay = (landing) => timeToNextLook(waiting("turn", { landing }), workflow, 16 * POLL);
    expect(delay({ changed_at: 16 * POLL })).toBe(120 * POLL);
    expect(delay({ checks: [{ name: "test", state: "pending" }] })).toBe(2 * POLL);
  });

  test("stays at four polls for a question, if comments are read", () => {
    const asked = { standing: { kind: "parked", fingerprint: null, question: true } };
    expect(timeToNextLook(asked, workflow, HOUR)).toBe(4 * POLL);
    expect(timeToNextLook(asked, { ...workflow, tracker: { comments: false } }, HOUR)).toBeUndefined();
  });

  test.each([{ landing: { state: "merged" } }, { landing: { state: "closed" } }, { standing: { kind: "running" } }])(
    "never comes for %j",
    (fields) => expect(timeToNextLook(waiting("person", fields), workflow, 0)).toBeUndefined(),
  );
});

describe("the changes between two listings", () => {
  const between = (...listings) => [...changedBetween(...listings.map((each) => new Map(Object.entries(each))))];
  const before = { a: "10:05", b: "10:03" };

  test("are none while nothing moves", () => expect(between(before, before)).toEqual([]));
  test("are all, the first time", () => expect(between({}, before)).toEqual(["a", "b"]));
  test("include a new request, though it is no newer than the newest", () =>
    expect(between(before, { ...before, c: "10:05", d: "10:04" })).toEqual(["c", "d"]));
  test("include a known request whose time is still behind another's", () =>
    expect(between(before, { ...before, b: "10:04" })).toEqual(["b"]));
  test("leave out what a longer listing brings in", () =>
    expect(between(before, { ...before, c: "09:00" })).toEqual([]));
});

describe("a look after a move", () => {
  const tips = { head: "head", base: "base" };
  const moved = { ...tips, base: "newer" };

  test("is due once for a push or a deletion, and not for a head that a look has seen", () => {
    const [record, pushed] = [waiting("person"), { ...tips, head: "pushed" }];
    expect(lookAfterMove(record, tips, tips)).toBe("no");
    expect(lookAfterMove(record, tips, pushed)).toBe("yes");
    expect(lookAfterMove(record, pushed, pushed)).toBe("no");
    expect(lookAfterMove(record, tips, { ...tips, head: undefined })).toBe("yes");
    expect(lookAfterMove(record, pushed, tips)).toBe("no");
  });

  test("is due for a branch that was deleted before the first survey", () => {
    expect(lookAfterMove(waiting("turn"), undefined, { ...tips, head: undefined })).toBe("yes");
  });

  test.each([
    ["person", {}, "if_conflicting"],
    ["checks", {}, "if_conflicting"],
    ["conflict", {}, "unless_conflicting"],
    ["checks", { in_line: true }, "yes"],
    ["base", {}, "yes"],
    ["person", { pull_request: null }, "yes"],
    ["turn", { in_line: true }, "no"],
  ])("of the base, in a wait for %s with %j, is %s", (kind, fields, look) => {
    expect(lookAfterMove(waiting(kind, fields), tips, moved)).toBe(look);
    expect(lookAfterMove(waiting(kind, fields), undefined, moved)).toBe(look);
    expect(lookAfterMove(waiting(kind, fields), moved, moved)).toBe("no");
  });
});

describe("the line", () => {
  const inLine = (kind, id, opened_at, more) => waiting(kind, { id, in_line: true, landing: { opened_at }, ...more });
  const first = (records, now = 0) => firstInLine(records.filter(isInLine).sort(byAge), now)?.issue.id;
  const [older, younger] = [inLine("checks", "2", 1), inLine("turn", "1", 2)];

  test("holds what is to be merged, the oldest first", () => {
    expect(first([younger, waiting("person", { id: "3" }), older])).toBe("2");
    expect([older, younger].map((record) => aheadOf(record, older))).toEqual([undefined, "R-2"]);
    expect(aheadOf(older, younger)).toBeUndefined();
  });

  test("drops what has not moved for an hour, unless it only waits its turn", () => {
    expect(first([older, younger], HOUR + 1)).toBe("1");
  });

  test("keeps a place through a round in its turn, but not for parked work", () => {
    const inRound = (kind, in_line) => waiting("checks", { standing: { kind }, landing: { round: { in_line } } });
    const records = [inRound("running", true), inRound("running", false), inRound("parked", true)];
    expect(records.map((record) => first([record]))).toEqual(["1", undefined, undefined]);
  });
});
