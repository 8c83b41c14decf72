const KB = 1024;
const MB = 1024 * KB;

/** Input past one of these is refused at once, with a message that names the limit. */
export const LIMITS = {
  fileBytes: MB,
  yamlDepth: 100,
  /** What the aliases of one file stand for, in all. */
  yamlCopiedBytes: 4 * MB,
  promptBytes: 4 * MB,
  whenBytes: 4 * KB,
  whenDepth: 64,
  issueBodyBytes: MB,
  /** One answer of a tracker or a forge, after unzipping. */
  replyBytes: 64 * MB,
  importBytes: 64 * MB,
  placeholderBytes: 100 * KB,
  agentLineBytes: 32 * MB,
  /** Kept from each end of each stream of a command. */
  outputEdgeBytes: 32 * KB,
  /** Kept from the start and from the end of one turn's transcript. */
  turnStartBytes: 8 * MB,
  turnEndBytes: MB,
  webhookBytes: 8 * MB,
  observerQueue: 1000,
  /** The commits that go from one machine of a cluster to another at once. */
  bundleBytes: 200 * MB,
} as const;

/** A shorter secret is not looked for inside other text, where it would match ordinary words. */
export const SHORTEST_SECRET = 8;

/** The longest delay that a timer takes; a longer one would fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export function formatBytes(bytes: number): string {
  return bytes >= MB ? `${bytes / MB} MB` : `${bytes / KB} KB`;
}
