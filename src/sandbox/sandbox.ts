// One run's sandbox. Its commands share a loopback, a temp folder and a table of processes; each has its own view of files.
import { existsSync, mkdirSync, mkdtempSync, readdirSync } from "node:fs";
import type { Server } from "node:net";
import { join } from "node:path";
import { inShell } from "../process/child.ts";
import { runCommand } from "../process/command.ts";
import type { Env, ExecContext } from "../process/environment.ts";
import { type Address, type Namespaces, openNamespaces, sandboxError, withRemedy } from "../process/namespaces.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { sandboxHome } from "../workspace/paths.ts";
import { deleteFolder } from "../workspace/remove.ts";
import { sandboxEnv } from "./environment.ts";
import { Gateway, type RelayTarget } from "./gateway.ts";
import { type HostRule, isLoopbackHost, parseHostRule } from "./hosts.ts";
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
    const runDir = await makeRunFolder(root);
    const namespaces = await openNamespaces(sandboxEnv(env, "")).catch(async (error: unknown) => {
      await deleteFolder(runDir);
      throw error;
    });
    const sandbox = new Sandbox(options, namespaces, runDir);
    const [listening, viewing] = [sandbox.#listen(), sandbox.#tryView()];
    const failed = (await Promise.allSettled([listening, viewing])).find((each) => each.status === "rejected");
    if (failed === undefined) return sandbox;
    await sandbox.close();
    throw failed.reason;
  }

  /** The context in which a command runs inside. `env` is filtered down to the sandbox's list. */
  async contextFor(place: Place, env: Env, { mounts = [], hosts = [] }: Extras = {}): Promise<ExecContext> {
    const { config, runDir } = this.#sources;
    await this.#forward(rulesOf(hosts));
    const login = hosts.length > 0 ? `agent:${this.#gateway.grant(rulesOf(hosts))}@` : "";
    const home = this.#homeFor(place);
    const wanted: Mount[] = [
      { kind: "write", path: homeOf(config), from: home },
      ...this.#mounts.map((mount) =>
        place.readOnly && mount.kind === "write" && !mount.from ? { ...mount, kind: "read" as const } : mount,
      ),
      ...(await placeMounts(this.#sources, place)),
      ...mounts,
    ];
    return {
      cwd: place.cwd,
      env: sandboxEnv({ ...env, HOME: homeOf(config) }, `http://${login}${LOOPBACK}:${this.#port}`),
      hidden: [],
      sandbox: {
        enter: (launch) => this.#namespaces.enter(launch, mountOptions(prepareMounts(wanted, config.root))),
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
    await deleteFolder(this.#sources.runDir);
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

  #newForwards(rules: readonly HostRule[]): Address[] {
    return rules.flatMap(({ host, port }) => {
      const key = port === null ? "" : JSON.stringify(inside({ host, port }));
      if (port === null || !isLoopbackHost(host) || this.#forwarded.has(key)) return [];
      this.#forwarded.add(key);
      return { host, port };
    });
  }

  #serveForwards(servers: readonly Server[], forwards: readonly Address[]): void {
    for (const [index, to] of forwards.entries()) if (servers[index]) this.#gateway.forward(servers[index], to);
  }

  /** Runs a command that does nothing, so that a failure of bubblewrap is never taken for one of the work. */
  async #tryView(): Promise<void> {
    const { runDir } = this.#sources;
    const [temp, shared, cwd] = [join(runDir, "tmp"), join(runDir, "shared"), join(runDir, "empty")];
    for (const dir of [temp, shared, cwd]) mkdirSync(dir);
    this.#mounts = [
      { kind: "write", path: "/tmp", from: temp },
      ...(await commonMounts(this.#sources)),
      { kind: "read", path: shared },
    ];
    const context = await this.contextFor({ cwd, workspace: null, readOnly: false }, this.#sources.config.env);
    const { failure, stderr } = await runCommand(inShell(":", context));
    if (failure !== null) throw sandboxError(withRemedy(stderr.trim() || `its first command ${failure}`));
  }
}

function rulesOf(entries: readonly string[]): HostRule[] {
  return entries.flatMap((entry) => parseHostRule(entry) ?? []);
}

function inside({ host, port }: Address): Address {
  return { host: host === "localhost" ? LOOPBACK : host, port };
}

/** Each is named after its process, so that those which a killed Rostrum left can be told and deleted. */
async function makeRunFolder(root: string): Promise<string> {
  const parent = join(root, "~sandboxes");
  mkdirSync(parent, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(parent)) {
    if (!existsSync(`/proc/${Number.parseInt(name, 10)}`)) await deleteFolder(join(parent, name)).catch(() => {});
  }
  return mkdtempSync(join(parent, `${process.pid}-`));
}
