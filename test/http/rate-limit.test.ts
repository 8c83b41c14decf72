import { expect, onTestFinished, test, vi } from "vitest";
import { ApiClients } from "../../src/http/client.ts";
import { isThrottled, resetTime } from "../../src/http/rate-limit.ts";
import { listen } from "../support/tracker-server.ts";

const NOW = Date.UTC(2026, 0, 1);
const pauseAfter = (reply) => resetTime(reply, isThrottled(reply), NOW);
const spent = (reset) => ({ "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset });

test.each([
  ["no stated time", 429, {}, 60_000],
  ["a date in Retry-After", 503, { "retry-after": "Thu, 01 Jan 2026 00:00:05 GMT" }, 5000],
  ["a reset written as a date", 429, spent("2026-01-01T00:02:00Z"), 120_000],
  ["Retry-After beside a reset", 429, { ...spent("2026-01-01T00:02:00Z"), "retry-after": "7" }, 7000],
  ["a reset in the past", 429, spent("1"), 1000],
  ["a time that is nonsense", 429, { ...spent("soon"), "retry-after": "-5" }, 60_000],
  ["a wait of years", 429, { "retry-after": "999999999" }, 86_400_000],
])("a refusal with %s gives a sensible pause", (_, status, headers, ms) => {
  expect(pauseAfter({ status, headers, text: "" })).toBe(NOW + ms);
});

test("a 403 is a pause only when it is about the rate", () => {
  const reply = (text) => ({ status: 403, headers: { "x-ratelimit-remaining": "12" }, text });
  expect(pauseAfter(reply("You have exceeded a secondary rate limit"))).toBe(NOW + 60_000);
  expect(pauseAfter(reply("Resource not accessible"))).toBeUndefined();
});

test("a clock that steps back does not make a pause longer", async () => {
  const { url } = await listen(() => ({ status: 429, headers: { "retry-after": "60" } }));
  const client = new ApiClients(new AbortController().signal, {}).for({
    name: "It",
    root: url,
    headers: {},
  });
  const pauseLeft = () => client.send({ path: "/" }).catch((error) => error.resetAt - Date.now());
  await pauseLeft();
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() - 3_600_000 });
  onTestFinished(() => vi.useRealTimers());
  expect(await pauseLeft()).toBeLessThanOrEqual(61_000);
});
