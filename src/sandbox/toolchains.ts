// Decides which folders the programs on `PATH` need, so that they are shown without their neighbours. Pure.
import { basename, dirname, isAbsolute, join } from "node:path";
import { isWithin } from "../model/paths.ts";
import type { Env } from "../process/environment.ts";
import { type Disk, follow } from "./disk.ts";
import { CERTIFICATE_VARIABLES, PREFIX_VARIABLES } from "./environment.ts";
import type { Mount } from "./mounts.ts";

export const SYSTEM = ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/** All are real paths. */
export interface Bounds {
  readonly home: string;
  /** Never shown whole, though a toolchain may lie in them, as in the user's checkout. */
  readonly personal: readonly string[];
  /** Sandboxed code writes in these, so a link there must not decide what is shown. */
  readonly untrusted: readonly string[];
}

const LIBRARIES = ["lib", "lib64", "libexec"];
const HEADERS_AND_DATA = [...LIBRARIES, "include", "share"];
const VERSIONS = ["bin", "shims", "libexec", "lib", "plugins", "versions", "version", "installs", "pyenv.d", "rbenv.d"];

/** A prefix that holds `mark` is an installation, of which `parts` are needed. Its settings may hold tokens, and stay out. */
const INSTALLATIONS: readonly { readonly mark: string; readonly parts: readonly string[] }[] = [
  { mark: "pyvenv.cfg", parts: ["pyvenv.cfg", ...HEADERS_AND_DATA] },
  {
    mark: "conda-meta",
    parts: ["bin", "ssl", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu", ...HEADERS_AND_DATA],
  },
  // Homebrew
  { mark: "Cellar", parts: ["Cellar", "opt", "etc/ca-certificates", "etc/openssl@3", ...HEADERS_AND_DATA] },
  // pyenv, rbenv, asdf and mise
  { mark: "shims", parts: VERSIONS },
  // Volta
  { mark: "tools/image", parts: ["tools", "layout.v3", "layout.v4"] },
  // rustup
  { mark: "toolchains", parts: ["toolchains", "settings.toml", "update-hashes"] },
  // Go
  { mark: "pkg/tool", parts: ["pkg", "src", "lib", "go.env", "VERSION"] },
  // A JDK
  { mark: "lib/modules", parts: ["lib", "conf", "include", "jmods", "release"] },
  // Maven
  { mark: "bin/m2.conf", parts: ["lib", "boot", "conf/logging"] },
  // .NET
  { mark: "host/fxr", parts: ["dotnet", "host", "sdk", "sdk-manifests", "shared", "packs", "templates"] },
  // Node, Python or Ruby, as they install themselves
  { mark: "include", parts: HEADERS_AND_DATA },
];

/** Folders that many programs share, in the home and outside it. */
const SHARED_IN_HOME = [".local/share", ".local/state", ".config", ".cache"];
const SHARED = ["/tmp", "/var/tmp", "/var/lib", "/run", "/opt", "/mnt", "/srv"];
const KERNEL = ["/proc", "/sys", "/dev"];

/** For the programs on `PATH`, and what the variables of toolchains and certificates name. */
export function toolchainMounts(disk: Disk, bounds: Bounds, env: Env): Mount[] {
  const search = new Search(disk, bounds);
  for (const folder of env.PATH?.split(":") ?? []) search.programsIn(folder);
  for (const name of PREFIX_VARIABLES) search.prefix(env[name] ?? "");
  for (const name of CERTIFICATE_VARIABLES) for (const path of env[name]?.split(":") ?? []) search.show(path);
  const folders = env.PATH?.split(":").filter(isAbsolute) ?? [];
  const hasRustup = folders.some((folder) => follow(disk, join(folder, "rustup")).kind);
  if (hasRustup && !env.RUSTUP_HOME) search.prefix(join(bounds.home, ".rustup"));
  if (folders.some((folder) => basename(folder) === "shims")) search.show(join(bounds.home, ".tool-versions"));
  return search.mounts;
}

/** For one program, by its full path. */
export function mountsOfProgram(disk: Disk, bounds: Bounds, path: string): Mount[] {
  const search = new Search(disk, bounds);
  search.program(path);
  return search.mounts;
}

class Search {
  readonly mounts: Mount[] = [];
  readonly #disk: Disk;
  readonly #bounds: Bounds;
  readonly #whole: readonly string[];
  readonly #searched = new Set<string>();

  constructor(disk: Disk, bounds: Bounds) {
    this.#disk = disk;
    this.#bounds = bounds;
    this.#whole = [...bounds.personal, ...SHARED, ...SHARED_IN_HOME.map((name) => join(bounds.home, name))];
  }

  show(path: string): void {
    const real = this.#reach(path);
    if (real === undefined || this.#isTooWide(real)) return;
    this.mounts.push({ kind: "read", path: /^\/(nix|gnu)\/store(?=\/)/.exec(real)?.[0] ?? real });
  }

  programsIn(folder: string): void {
    const real = this.#reach(folder);
    if (real === undefined || this.#searched.has(real) || this.#isTooWide(real)) return;
    this.#searched.add(real);
    if (this.#has(real, "host/fxr")) this.#parts(real);
    else this.show(basename(real) === ".bin" && basename(dirname(real)) === "node_modules" ? dirname(real) : real);
    const isSystem = this.#isSystem(real);
    if (isProgramFolder(real) && !isSystem) this.#parts(dirname(real));
    for (const name of this.#disk.links(real)) {
      const link = this.#disk.entry(`${real}/${name}`);
      // Most links in /usr/bin name a neighbour, which is shown already, or is a link that gets its own turn.
      if (!isSystem || link?.kind !== "link" || link.target.includes("/")) this.program(`${real}/${name}`);
    }
  }

  prefix(folder: string): void {
    const real = this.#reach(folder);
    if (real === undefined) return;
    this.programsIn(join(real, "bin"));
    this.#parts(real);
  }

  program(path: string): void {
    const route = follow(this.#disk, path);
    const isShownAnyway = this.#isSystem(route.real) && route.links.every((link) => this.#isSystem(link.path));
    const real = route.kind === "program" && !isShownAnyway ? this.#reach(path) : undefined;
    if (real === undefined || this.#isSystem(real)) return;
    this.show(real);
    const folder = dirname(real);
    // The outermost, since a package finds what it depends on in any that lies above it.
    const packages = /^.*?\/node_modules(?=\/)/.exec(real)?.[0];
    const own = [folder, dirname(folder), dirname(dirname(folder))].find((each) => this.#has(each, "package.json"));
    if (packages !== undefined) this.show(packages);
    else if (isProgramFolder(folder)) this.programsIn(folder);
    else if (this.#isApplication(folder)) this.show(folder);
    // A package that is linked from its source is a project, with whatever its author keeps there.
    if (packages === undefined && own !== undefined && !this.#isTooWide(own)) {
      for (const part of ["package.json", "node_modules", "dist", "lib"]) this.show(join(own, part));
    }
  }

  #parts(prefix: string): void {
    if (prefix === join(this.#bounds.home, ".local")) return this.show(join(prefix, "lib"));
    if (this.#whole.some((path) => isWithin(path, prefix))) return;
    // Version managers and Homebrew install themselves by cloning, but any other checkout is the user's.
    const isCheckout = this.#has(prefix, ".git");
    const found = INSTALLATIONS.find(
      ({ mark }) => this.#has(prefix, mark) && (!isCheckout || ["shims", "Cellar", "pyvenv.cfg"].includes(mark)),
    );
    for (const part of found?.parts ?? (isCheckout ? [] : LIBRARIES)) this.show(join(prefix, part));
  }

  /** Adds the links on the way, and gives the real path. A relative path means the workspace, which is there anyway. */
  #reach(path: string): string | undefined {
    if (!isAbsolute(path)) return undefined;
    const { real, kind, links } = follow(this.#disk, path);
    const passed = [real, ...links.map((link) => link.path)];
    const barred = [...this.#bounds.untrusted, ...KERNEL];
    if (kind === undefined || kind === "other") return undefined;
    if (passed.some((each) => barred.some((folder) => isWithin(each, folder)))) return undefined;
    this.mounts.push(...links.filter((link) => !this.#isSystem(link.path)));
    return real;
  }

  #isTooWide(real: string): boolean {
    return this.#whole.some((path) => isWithin(path, real)) || this.#has(real, ".git");
  }

  #isSystem(real: string): boolean {
    const isPersonal = this.#bounds.personal.some((folder) => folder !== "/" && isWithin(real, folder));
    return !isPersonal && SYSTEM.some((folder) => isWithin(real, folder));
  }

  /** Where a program is unpacked with its own files. Directly in ~/.local/share/NAME, programs keep their logins too. */
  #isApplication(folder: string): boolean {
    const local = join(this.#bounds.home, ".local");
    return [
      [folder, "/opt"],
      [folder, join(local, "lib")],
      [dirname(folder), join(local, "share")],
    ].some(([path = "", parent = ""]) => path !== parent && isWithin(path, parent));
  }

  #has(folder: string, name: string): boolean {
    return this.#disk.entry(join(folder, name)) !== undefined;
  }
}

function isProgramFolder(folder: string): boolean {
  return ["bin", "sbin", "shims", "condabin"].includes(basename(folder));
}
