// Gives each run ten TCP ports of its own, the first of which is `ROSTRUM_PORT`.
//
// Each block of ten has a lock port elsewhere, on which the run's process listens for as long as it has the block. So
// the kernel decides between all of a machine's processes and users, and frees the block of one that dies.
import { randomInt } from "node:crypto";
import { createServer, type Server } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import { oneAtATime } from "../model/async.ts";
import { isOutOfDescriptors, messageOf } from "../model/error.ts";
import type { Emit } from "../model/event.ts";
import { requireDescriptors, whenDescriptorsAllow } from "../process/descriptors.ts";
import type { Env } from "../process/environment.ts";

const BLOCK_SIZE = 10;
const BLOCKS = 2000;
/** Above 10080, the last port that browsers refuse. The locks end below 32768, where Linux's ephemeral ports begin. */
const FIRST_PORT = 10_100;
const FIRST_LOCK = FIRST_PORT + BLOCKS * BLOCK_SIZE;
/** Locks must leave enough descriptors to start a command, or no run could end and give its own back. */
const SPARE_DESCRIPTORS = 24;
/** Undefined is every address. On Linux that conflicts with any listener; BSD sockets conflict only on the same address. */
const PROBED_HOSTS = process.platform === "linux" ? [undefined] : [undefined, "0.0.0.0", "127.0.0.1", "::1"];

export interface PortBlock {
  readonly first: number;
  release(): void;
}

/** One run's block, which is reserved when its first command starts. */
export class RunPortBlock {
  readonly #emit: Emit;
  #reserving: Promise<void> | undefined;
  #block: PortBlock | undefined;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  /** Without a block the variable is unset, since an inherited value would be another run's. */
  get variables(): Env {
    return { ROSTRUM_PORT: this.#block?.first.toString() };
  }

  /** Gives `variables`. Most work needs no port, so a run that can have none goes on with a warning. */
  async reserve(): Promise<Env> {
    this.#reserving ??= reservePorts().then(
      (block) => {
        this.#block = block;
      },
      (error: unknown) => this.#emit({ type: "warning", message: `ROSTRUM_PORT is not set: ${messageOf(error)}` }),
    );
    await this.#reserving;
    return this.variables;
  }

  async release(): Promise<void> {
    await this.#reserving;
    this.#block?.release();
    this.#block = undefined;
    this.#reserving = undefined;
  }
}

/** The search goes round, so that a block is not given out again just after it was freed. */
let nextBlock = randomInt(BLOCKS);
const inOrder = oneAtATime();
/** Listening never waits for the event loop, so without a turn between two tries, a queue of them would hold up all else. */
let turnAfterLastTry: Promise<void> | undefined;

/** Rejects if every block is taken, or if this process may not listen. */
export function reservePorts(): Promise<PortBlock> {
  // One at a time, so that each search counts the descriptors that the last one took.
  return inOrder(findBlock);
}

async function findBlock(): Promise<PortBlock> {
  for (let tried = 0; tried < BLOCKS; tried++) {
    await turnAfterLastTry;
    turnAfterLastTry = nextTurn();
    await whenDescriptorsAllow(() => requireDescriptors(SPARE_DESCRIPTORS));
    const first = FIRST_PORT + nextBlock * BLOCK_SIZE;
    nextBlock = (nextBlock + 1) % BLOCKS;
    const block = await reserveBlock(first).catch((error: unknown) =>
      isOutOfDescriptors(error) ? undefined : Promise.reject(error),
    );
    if (block) return block;
  }
  throw new Error(`no ${BLOCK_SIZE} ports in a row are free from ${FIRST_PORT} to ${FIRST_LOCK - 1}`);
}

/** The block that starts at `first`; undefined if a run has it, or something listens on one of its ports. */
export async function reserveBlock(first: number): Promise<PortBlock | undefined> {
  const lock = await listenOn(FIRST_LOCK + (first - FIRST_PORT) / BLOCK_SIZE, "127.0.0.1");
  if (lock === undefined) return undefined;
  let free = false;
  try {
    free = await isUnused(first);
    return free ? { first, release: () => void lock.close() } : undefined;
  } finally {
    if (!free) lock.close();
  }
}

async function isUnused(first: number): Promise<boolean> {
  for (let port = first; port < first + BLOCK_SIZE; port++) {
    for (const host of PROBED_HOSTS) {
      // A machine without IPv6 has no `::1`, and so no listener there.
      const probe = await listenOn(port, host).catch((error: unknown) =>
        host === "::1" ? null : Promise.reject(error),
      );
      if (probe === undefined) return false;
      probe?.close();
    }
  }
  return true;
}

/** Undefined if the port is in use. The server answers nobody, and does not keep the process alive. */
function listenOn(port: number, host: string | undefined): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.on("error", (error: NodeJS.ErrnoException) =>
      error.code === "EADDRINUSE" ? resolve(undefined) : reject(error),
    );
    server.listen({ port, host, exclusive: true }, () => resolve(server));
  });
}
