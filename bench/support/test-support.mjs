// Lets a benchmark use the servers of test/support, which are TypeScript and expect to be inside a test.
import { register } from "node:module";

register("./typescript-hooks.mjs", import.meta.url);

const cleanUps = [];

/** Stands in for vitest's. */
export function onTestFinished(cleanUp) {
  cleanUps.push(cleanUp);
}

export function testSupport(name) {
  return import(`../../test/support/${name}.ts`);
}

/** Runs `work`, and then all that it gave to `onTestFinished`, the last first. */
export async function withCleanUp(work) {
  try {
    return await work();
  } finally {
    while (cleanUps.length > 0) await cleanUps.pop()();
  }
}
