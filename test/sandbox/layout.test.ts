import { dirname } from "node:path";
import { describe, expect, test } from "vitest";
import { isWithin } from "../../src/model/paths.ts";
import { follow } from "../../src/sandbox/disk.ts";
import { commonLayout } from "../../src/sandbox/layout.ts";
import { arrange } from "../../src/sandbox/mounts.ts";
import { mountsOfProgram, toolchainMounts } from "../../src/sandbox/toolchains.ts";

const full = (text) => text.replaceAll("~", "/home/me");

/** Each line is a file, a program that ends in `*`, or `link -> target`. */
function diskOf(lines) {
  const entries = new Map();
  for (const line of lines.map(full)) {
    const [name, target] = line.split(" -> ");
    const path = name.replace(/\*$/, "");
    entries.set(path, target ? { kind: "link", target } : { kind: name === path ? "file" : "program" });
    for (let folder = dirname(path); !entries.has(folder); folder = dirname(folder))
      entries.set(folder, { kind: "folder" });
  }
  const names = (folder) =>
    [...entries.keys()].flatMap((path) => (path !== "/" && dirname(path) === folder ? path.split("/").at(-1) : []));
  return {
    entry: (path) => entries.get(path),
    names,
    links: (folder) => names(folder).filter((name) => entries.get(`${folder}/${name}`).kind === "link"),
  };
}

/** Those of the lines whose path leads, inside, to this machine's file. */
function visible(lines, mounts) {
  const [disk, ordered] = [diskOf(lines), arrange(mounts)];
  const isThere = (path) => {
    const top = ordered.findLast((mount) => isWithin(path, mount.path));
    return top !== undefined && !top.kind.startsWith("hide") && top.from === undefined;
  };
  return lines.filter((line) => {
    const { real, links } = follow(disk, full(line).replace(/\*$| -> .*/, ""));
    return [real, ...links.map(({ path }) => path)].every(isThere);
  });
}

describe("toolchains", () => {
  const bounds = { home: "/home/me", personal: ["/home/me", "/home/me/app"], untrusted: ["/work"] };
  const under = (prefix, names) => names.split(", ").map((name) => `${prefix}/${name}`);

  test.each([
    [
      "nvm",
      { PATH: "~/.nvm/v22/bin" },
      under(
        "~/.nvm/v22",
        "bin/node*, bin/npm -> ../lib/node_modules/npm/cli, lib/node_modules/npm/cli*, include/node.h",
      ),
      ["~/.nvm/v22/etc/npmrc"],
    ],
    [
      "Volta",
      { PATH: "~/.volta/bin" },
      under("~/.volta", "bin/node -> volta-shim, bin/volta-shim*, tools/image/node/22/bin/node*"),
      ["~/.volta/log/error"],
    ],
    [
      "pyenv",
      { PATH: "~/.pyenv/shims" },
      under("~/.pyenv", "shims/python*, libexec/pyenv*, versions/3/bin/python*, version"),
      ["~/.pyenv/.git/config"],
    ],
    [
      "mise",
      { PATH: "~/.local/share/mise/shims" },
      [
        "~/.local/share/mise/shims/go -> ~/.local/bin/mise",
        "~/.local/bin/mise*",
        "~/.local/share/mise/installs/go/1/go*",
        "~/.tool-versions",
      ],
      ["~/.local/share/keyrings/login"],
    ],
    [
      "rustup",
      { PATH: "~/.cargo/bin" },
      [
        "~/.cargo/bin/rustup*",
        ...under("~/.rustup", "toolchains/stable/bin/rustc*, settings.toml, update-hashes/stable"),
      ],
      ["~/.cargo/credentials.toml"],
    ],
    [
      "Go",
      { GOROOT: "~/sdk/go" },
      under("~/sdk/go", "bin/go*, pkg/tool/compile*, src/fmt/print.go, go.env"),
      ["~/sdk/notes"],
    ],
    [
      "conda",
      { PATH: "~/conda/condabin" },
      under("~/conda", "condabin/conda*, bin/python*, lib/libz.so, ssl/cert.pem"),
      under("~/conda", ".condarc, conda-meta/state"),
    ],
    [
      "a venv",
      { VIRTUAL_ENV: "~/app/.venv" },
      [
        ...under("~/app/.venv", "pyvenv.cfg, lib/site.py, bin/python -> ~/py/bin/python"),
        ...under("~/py", "bin/python*, lib/os.py"),
      ],
      ["~/app/.env"],
    ],
    [
      "pipx",
      { PATH: "~/.local/bin" },
      ["~/.local/bin/x -> ../share/pipx/x/bin/x", ...under("~/.local/share/pipx/x", "bin/x*, pyvenv.cfg, lib/x.py")],
      ["~/.local/share/x/auth.json"],
    ],
    [
      "a program beside its login",
      { PATH: "~/.local/bin" },
      ["~/.local/bin/x -> ../share/x/x", "~/.local/share/x/x*"],
      ["~/.local/share/x/auth.json"],
    ],
    [
      "node_modules",
      { PATH: "~/app/node_modules/.bin" },
      under("~/app/node_modules", ".bin/tsc -> ../typescript/bin/tsc, typescript/bin/tsc*, other/index.js"),
      ["~/app/.env"],
    ],
    [
      "Nix",
      { PATH: "~/.nix-profile/bin" },
      ["~/.nix-profile -> /nix/store/a-env", "/nix/store/a-env/bin/x*", "/nix/store/b-libc/lib/libc.so"],
      ["/nix/var/nix/db"],
    ],
    ["/opt", { PATH: "/usr/bin" }, ["/usr/bin/x -> /opt/x/x", "/opt/x/x*", "/opt/x/data"], ["/opt/other/key"]],
    [
      "Homebrew",
      { PATH: "/brew/bin" },
      under("/brew", "bin/x -> ../Cellar/x/bin/x, Cellar/x/bin/x*, opt/z -> ../Cellar/z, Cellar/z/lib/z.so"),
      ["/brew/var/postgres/data", "/brew/etc/my.cnf"],
    ],
    [
      "dotfiles",
      { PATH: "~/bin" },
      ["~/bin -> dotfiles/bin", "~/dotfiles/bin/x*"],
      under("~/dotfiles", ".git/config, netrc, lib/tokens, include/keys"),
    ],
    [
      "the home and a checkout on PATH",
      { PATH: "~:~/app:~/other:/:.:bin", JAVA_HOME: "~" },
      [],
      ["~/x*", "~/lib/x", "~/app/x*", "~/other/.git/HEAD"],
    ],
    [
      "a link to what is no program",
      { PATH: "~/bin" },
      ["~/bin/x*", "~/bin/loop -> loop"],
      ["~/bin/key -> ../.ssh/key", "~/.ssh/key"],
    ],
    ["a link that sandboxed code can change", { PATH: "/work/R-1/bin" }, [], ["/work/R-1/bin -> ~/.ssh", "~/.ssh/key"]],
    ["certificates", { SSL_CERT_FILE: "~/certs/ca.pem" }, ["~/certs/ca.pem"], ["~/certs/ca.key"]],
  ])("%s", (_name, variables, needed, personal) => {
    const env = Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, full(value)]));
    const lines = [...needed, ...personal];
    expect(visible(lines, toolchainMounts(diskOf(lines), bounds, env))).toEqual(needed);
  });

  test("one program comes with its packages", () => {
    const needed = under("~/agents/node_modules", ".bin/a -> ../a/cli.js, a/cli.js*, a-linux/a*");
    const lines = [...needed, "~/agents/.env"];
    expect(visible(lines, mountsOfProgram(diskOf(lines), bounds, full("~/agents/node_modules/.bin/a")))).toEqual(
      needed,
    );
  });
});

describe("under a folder that is shown", () => {
  const app = "/usr/src/app";
  const system = ["/usr/bin/sh*", "/etc/resolv.conf -> ../run/dns/resolv.conf", "/run/dns/resolv.conf"];
  const [untracked, rootOnly] = [`${app}/.env`, "/etc/closed"];
  const lines = [
    ...system,
    untracked,
    rootOnly,
    `${app}/.rostrum/w.db`,
    "/usr/work/R-2/code",
    "/usr/state/w.db",
    "/usr/src/state -> ../state",
    "/run/other",
  ];
  const layout = (more, disk = lines) =>
    commonLayout(
      diskOf(disk),
      {
        home: "/home/me",
        workflowDir: app,
        checkouts: [app],
        root: "/usr/work",
        state: [`${app}/.rostrum`, "/usr/src/state"],
        inPlace: false,
        read: [],
        write: [],
        named: [],
        ...more,
      },
      { toolchains: [], settings: [], rootOnly: [rootOnly], tracked: { path: app, from: "/usr/work/copy" } },
    );

  test("the checkout, the stores, the workspaces and root's files are hidden", () => {
    expect(visible(lines, layout({}))).toEqual(system);
  });

  test("`read` shows all of it but the stores and the workspaces", () => {
    const read = ["/usr", rootOnly, "/usr/work/R-2", "/usr/state"];
    expect(visible(lines, layout({ read }))).toEqual([...system, untracked, rootOnly]);
  });

  test("a link that code inside could have made decides nothing", () => {
    const disk = [...lines, `${app}/data -> /run/other`, `${app}/ci/hook -> /run/other`];
    expect(() => layout({ inPlace: true, read: [`${app}/data`] }, disk)).toThrow(/leads through the link/);
    expect(() => layout({ inPlace: true, named: [`${app}/data`] }, disk)).toThrow(/data is a symbolic link/);
    const mounts = layout({ inPlace: true, named: [`${app}/ci/hook`] }, disk);
    expect(mounts).toContainEqual({ kind: "read", path: `${app}/ci` });
    expect(visible(disk, mounts)).not.toContain("/run/other");
  });
});
