// Loaded into the daemon, so that an hour at the default polling interval takes little time. Sent a number of
// milliseconds, it moves the clocks on to the next timer whenever nothing is under way, and answers when they have passed.
const { now: realDate } = Date;
const realNow = performance.now.bind(performance);
const { setTimeout: realSetTimeout, clearTimeout: realClearTimeout } = globalThis;

/** Unzipping a reply does not show as work under way, so one idle moment is not enough. */
const IDLE_SAMPLES = 4;

let [skipped, idle, end] = [0, 0, undefined];
const timers = new Map();

Date.now = () => realDate() + skipped;
performance.now = () => realNow() + skipped;
globalThis.setTimeout = (callback, ms = 0, ...args) => {
  function fire() {
    globalThis.clearTimeout(timer);
    callback(...args);
  }
  const timer = realSetTimeout(fire, ms);
  timers.set(timer, { fire, at: performance.now() + ms });
  return timer;
};
globalThis.clearTimeout = (timer) => {
  timers.delete(timer);
  realClearTimeout(timer);
};

/** Idle connections are not listed. One child always runs: the one that cleans up after a crash. */
function isBusy() {
  const active = process.getActiveResourcesInfo();
  const children = active.filter((kind) => kind === "ProcessWrap").length;
  return children > 1 || active.some((kind) => /TCPSocketWrap|Req|ConnectWrap|Immediate/.test(kind));
}

process.on("message", (ms) => {
  end = performance.now() + ms;
});
process.channel.unref();

setInterval(() => {
  idle = end === undefined || isBusy() ? 0 : idle + 1;
  if (idle < IDLE_SAMPLES) return;
  idle = 0;
  const [next] = [...timers.values()].sort((a, b) => a.at - b.at);
  const at = Math.min(next?.at ?? end, end);
  skipped += Math.max(0, Math.ceil(at - performance.now()));
  if (at < end) return next.fire();
  end = undefined;
  process.send("passed");
}, 5).unref();
