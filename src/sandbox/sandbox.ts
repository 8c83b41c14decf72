// One run's sandbox. Its commands share a loopback, a temp folder and a table of processes; each has its own view of files.
import { mkdirSync, mkdtempSync, readdirSync } from "node:fs";
import type { Server } from "node:net";
import { join } from "node:path";
import type { Launch } from "../process/child.ts";
import type { Env, ExecContext } from "../process/environment.ts";
import { type Address, type Namespaces, openNamespaces, sandboxError } from "../process/namespaces.ts";
import { identityOf } from "../process/process-list.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { deleteFolder } from "../workspace/folders.ts";
import { sandboxHome } from "../workspace/paths.ts";
import { sandboxEnv } from "./environment.ts";
import { Gateway, type RelayTarget } from "./gateway.ts";
import { entryFor, type HostRule, isLoopbackHost, parseHostRule } from "./hosts.ts";
import { prepareMounts } from "./mount-points.ts";
import { type Mount, mountOptions } from "./mounts.ts";
import { Outbound } from "./outbound.ts";
import { commonMounts, homeOf, type Place, placeMounts, type ViewSources } from "./view.ts";

const LOOPBACK = "127.0.0.1";

/** As the workflow writes them. */
export interface SandboxSettings {
  readonly hosts: readonly string[];
  readonly read: readonly string[];
  readonly write: readonly string[];
  /** The files that the workflow names beside itself, such as scripts and skills, by their full paths. */
  readonly named: readonly string[];
}

export interface SandboxOptions {
  readonly settings: SandboxSettings;
  /** Its `env` is the machine's, without the tracker's secrets and with the run's mark. */
  readonly config: WorkspaceConfig;
  /** Called with the entry of `hosts` that would have allowed a request, once for each. */
  onRefusal(entry: string): void;
}

/** What one command gets besides what all do. */
export interface Extras {
  readonly mounts?: readonly Mount[];
  /** Written as in `sandbox.hosts`. A loopback port is forwarded, and so is open to all of the run's commands. */
  readonly hosts?: readonly string[];
}

/** A request for more hosts than this is no longer reported, so that a loop cannot fill the store. */
const MOST_REFUSALS = 50;

export class Sandbox {
  readonly #sources: ViewSources;
  readonly #namespaces: Namespaces;
  readonly #gateway: Gateway;
  readonly #forwarded = new Set<string>();
  #mounts: readonly Mount[] = [];
  #port = 0;
  #checked: Promise<void> | undefined;

  private constructor({ settings, config, onRefusal }: SandboxOptions, namespaces: Namespaces, runDir: string) {
    const refused = new Set<string>();
    this.#sources = { settings, config, runDir };
    this.#namespaces = namespaces;
    this.#gateway = new Gateway(rulesOf(settings.hosts), new Outbound(config.env), (entry) => {
      if (refused.has(entry) || refused.size >= MOST_REFUSALS) return;
      refused.add(entry);
      onRefusal(entry);
    });
  }

  /** Rejects with a `WorkspaceError` that says why, and leaves nothing behind, if it cannot start. */
  static async start(options: SandboxOptions): Promise<Sandbox> {
    const { env, root } = options.config;
    const runDir = await makeRunFolder(root, env);
    const namespaces = await openNamespaces(sandboxEnv(env, "")).catch(async (error: unknown) => {
      await deleteFolder(runDir, env);
      throw error;
    });
    const sandbox = new Sandbox(options, namespaces, runDir);
    const parts = await Promise.allSettled([sandbox.#listen(), sandbox.#gatherMounts()]);
    const failed = parts.find((each) => each.status === "rejected");
    if (failed === undefined) return sandbox;
    await sandbox.close();
    throw failed.reason;
  }

  /**
   * Runs a command that does nothing, once, and rejects with the cause if that fails. A failure of bubblewrap must never
   * be taken for one of the work, so this comes before any agent, and after any command that fails.
   */
  check(): Promise<void> {
    const cwd = join(this.#sources.runDir, "empty");
    this.#checked ??= this.#viewOf({ cwd, workspace: null, readOnly: false }, []).then((options) =>
      this.#namespaces.check(cwd, options()),
    );
    return this.#checked;
  }

  /** The context in which a command runs inside. `env` is filtered down to the sandbox's list. */
  async contextFor(place: Place, env: Env, { mounts = [], hosts = [] }: Extras = {}): Promise<ExecContext> {
    const { config, runDir } = this.#sources;
    await this.#forward(rulesOf(hosts));
    const login = hosts.length > 0 ? `agent:${this.#gateway.grant(rulesOf(hosts))}@` : "";
    const options = await this.#viewOf(place, mounts);
    return {
      cwd: place.cwd,
      env: sandboxEnv({ ...env, HOME: homeOf(config) }, `http://${login}${LOOPBACK}:${this.#port}`),
      hidden: [],
      sandbox: {
        enter: (launch) => this.#enter(launch, options()),
        sharedDir: join(runDir, "shared"),
        listen: async () =>
          (await this.#namespaces.listen([{ host: LOOPBACK, port: 0 }]))[0] ??
          Promise.reject(sandboxError("it has no free port")),
      },
    };
  }

  /** Lets a model be called with a key that stays outside. Gives the address and the key to use inside. */
  relay(target: RelayTarget): RelayTarget {
    const { pathname } = new URL(target.url);
    return { url: `http://${LOOPBACK}:${this.#port}${pathname.replace(/\/+$/, "")}`, key: this.#gateway.relay(target) };
  }

  /** An empty folder that lasts as long as the sandbox, and that only a command which mounts it sees. */
  newFolder(): string {
    return mkdtempSync(join(this.#sources.runDir, "own-"));
  }

  async close(): Promise<void> {
    this.#gateway.close();
    await this.#namespaces.close();
    // What cannot be deleted must not fail the run. A later Rostrum tries again.
    await deleteFolder(this.#sources.runDir, this.#sources.config.env).catch(() => {});
  }

  #enter(launch: Launch, options: readonly string[]): Launch {
    const entered = this.#namespaces.enter(launch, options);
    return { ...entered, checkFailure: (stderr) => this.check().then(() => entered.checkFailure?.(stderr)) };
  }

  /** The result gives bubblewrap's options. It is called just before each command, since it prepares the mount points. */
  async #viewOf(place: Place, mounts: readonly Mount[]): Promise<() => string[]> {
    const home = this.#homeFor(place);
    const wanted: Mount[] = [
      { kind: "write", path: homeOf(this.#sources.config), from: home },
      ...this.#mounts.map((mount) =>
        place.readOnly && mount.kind === "write" && !mount.from ? { ...mount, kind: "read" as const } : mount,
      ),
      ...(await placeMounts(this.#sources, place)),
      ...mounts,
    ];
    return () => mountOptions(prepareMounts(wanted, this.#sources.config.root));
  }

  /** A reviewer's is new, so that the worker cannot leave it instructions. The others share one that outlasts the run. */
  #homeFor({ workspace, readOnly }: Place): string {
    const { config, runDir } = this.#sources;
    if (readOnly || workspace === null) return mkdtempSync(join(runDir, "home-"));
    const home = sandboxHome(workspace.mode === "in_place" ? join(config.root, "in-place") : workspace.path);
    mkdirSync(home, { recursive: true, mode: 0o700 });
    return home;
  }

  async #listen(): Promise<void> {
    const forwards = this.#newForwards(rulesOf(this.#sources.settings.hosts));
    // The proxy's comes last, so that its free port is none of the others.
    const servers = await this.#namespaces.listen([...forwards.map(inside), { host: LOOPBACK, port: 0 }]);
    const proxy = servers.pop();
    this.#serveForwards(servers, forwards);
    const address = proxy?.address();
    if (proxy) this.#gateway.serve(proxy);
    this.#port = typeof address === "object" && address ? address.port : 0;
  }

  async #forward(rules: readonly HostRule[]): Promise<void> {
    const forwards = this.#newForwards(rules);
    if (forwards.length > 0) this.#serveForwards(await this.#namespaces.listen(forwards.map(inside)), forwards);
  }

  /** The loopback ports among the rules that are not forwarded yet, each once. */
  #newForwards(rules: readonly HostRule[]): Address[] {
    const named = rules.flatMap(({ host, port, wildcard }) =>
      port !== null && !wildcard && isLoopbackHost(host) ? { host, port } : [],
    );
    const byEntry = new Map(named.map((to) => [entryFor(inside(to)), to]));
    return [...byEntry].flatMap(([entry, to]) => (this.#forwarded.has(entry) ? [] : to));
  }

  #serveForwards(servers: readonly Server[], forwards: readonly Address[]): void {
    for (const [index, to] of forwards.entries()) {
      if (servers[index]) this.#gateway.forward(servers[index], to);
      this.#forwarded.add(entryFor(inside(to)));
    }
  }

  async #gatherMounts(): Promise<void> {
    const { runDir } = this.#sources;
    const [temp, shared] = [join(runDir, "tmp"), join(runDir, "shared")];
    for (const dir of [temp, shared, join(runDir, "empty")]) mkdirSync(dir);
    this.#mounts = [
      { kind: "write", path: "/tmp", from: temp },
      ...(await commonMounts(this.#sources)),
      { kind: "read", path: shared },
    ];
  }
}

function rulesOf(entries: readonly string[]): HostRule[] {
  return entries.flatMap((entry) => parseHostRule(entry) ?? []);
}

function inside({ host, port }: Address): Address {
  return { host: host === "localhost" ? LOOPBACK : host, port };
}

/** Each is named after its process, so that those which a killed Rostrum left can be told and deleted. */
async function makeRunFolder(root: string, env: Env): Promise<string> {
  const parent = join(root, "~sandboxes");
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(parent)) {
    const prefix = folderPrefix(Number.parseInt(name, 10));
    if (prefix === undefined || !name.startsWith(prefix)) await deleteFolder(join(parent, name), env).catch(() => {});
  }
  return mkdtempSync(join(parent, folderPrefix(process.pid) ?? `${process.pid}-`));
}

/** Undefined if the process has ended. It has the time of the start, since a container gives each Rostrum the same id. */
function folderPrefix(pid: number): string | undefined {
  return identityOf(pid)?.replace("@", "-").concat("-");
}
