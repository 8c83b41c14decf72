import { execFile, execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, chownSync, constants, copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { runGit } from "./forge-server.ts";

const INSTALLED = fileURLToPath(new URL("../../.real/servers/bin/gitea", import.meta.url));
const USER = "operator";

/** A real Gitea on loopback. Start it in `beforeAll`, `stop` it in `afterAll`, and give each test a `repository()`. */
export async function startGitea() {
  const dir = mkdtempSync(join(tmpdir(), "rostrum-gitea-"));
  // Gitea refuses root. It runs from a copy, since `nobody` may not be able to enter the checkout.
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"]));
  const account = process.getuid() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
  const [program, settings] = [join(dir, "gitea"), join(dir, "app.ini")];
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  copyFileSync(INSTALLED, program, constants.COPYFILE_FICLONE);
  chmodSync(program, 0o755);
  writeFileSync(settings, configuration(dir, port));
  if (account) for (const path of [dir, settings]) chownSync(path, account.uid, account.gid);

  const user = account ? "nobody" : process.env.USER;
  const options = { ...account, cwd: dir, env: { PATH: process.env.PATH, HOME: dir, USER: user, GITEA_WORK_DIR: dir } };
  const gitea = async (...args) => (await promisify(execFile)(program, [...args, "-c", settings], options)).stdout;
  await gitea("migrate");
  const login = ["--username", USER, "--email", `${USER}@example.com`, "--random-password"];
  await gitea("admin", "user", "create", ...login, "--admin", "--must-change-password=false");
  const token = (await gitea("admin", "user", "generate-access-token", "-u", USER, "--scopes", "all", "--raw")).trim();

  const child = spawn(program, ["web", "-c", settings], { ...options, stdio: "ignore" });
  const exited = once(child, "exit");
  async function stop() {
    child.kill("SIGKILL");
    await exited;
    rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
  }

  const api = apiAs(url, token);

  /** Another token for an account. `scopes` are separated by commas. */
  async function tokenFor(name, scopes = "all") {
    const flags = ["-u", name, "--token-name", randomUUID(), "--scopes", scopes, "--raw"];
    return (await gitea("admin", "user", "generate-access-token", ...flags)).trim();
  }

  /** A new account that is no administrator. */
  async function addAccount(name, scopes) {
    const login = { username: name, email: `${name}@example.com`, password: randomUUID() };
    await api("POST", "/admin/users", { ...login, must_change_password: false });
    return { name, password: login.password, token: await tokenFor(name, scopes) };
  }

  try {
    await eventually(() => api("GET", "/user"), 120_000);
  } catch (error) {
    await stop();
    throw error;
  }
  let count = 0;
  const repository = () => createRepository(url, token, api, `repo-${++count}`);
  return { url, token, user: USER, api, stop, repository, addAccount, tokenFor };
}

/** A function that calls the API with this token. It gives the reply's JSON, and throws unless that is a success. */
export function apiAs(url, token) {
  return async (method, path, body) => {
    const headers = { authorization: `token ${token}`, "content-type": "application/json" };
    const reply = await fetch(`${url}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${method} ${path}: ${reply.status} ${text}`);
    return text === "" ? null : JSON.parse(text);
  };
}

/** Calls `attempt` until it does not throw. */
export async function eventually(attempt, timeout = 60_000) {
  for (const end = Date.now() + timeout; ; await sleep(100)) {
    try {
      return await attempt();
    } catch (error) {
      if (Date.now() > end) throw error;
    }
  }
}

/** A private repository with one commit on `main`. */
async function createRepository(url, token, serverApi, name) {
  await serverApi("POST", "/user/repos", { name, private: true, auto_init: true, default_branch: "main" });
  const repo = `${USER}/${name}`;
  const api = (method, path, body) => serverApi(method, `/repos/${repo}${path}`, body);
  const labelIds = new Map();
  return {
    repo,
    /** Calls a path below this repository. */
    api,
    /** The workflow's `tracker:` block, and the variables that it needs. */
    tracker: { kind: "gitea", provider: { base_url: url, repo } },
    env: { GITEA_TOKEN: token },
    async add({ title = "An issue", body = "", labels = [] } = {}) {
      for (const name of labels.filter((label) => !labelIds.has(label))) {
        labelIds.set(name, (await api("POST", "/labels", { name, color: "#cccccc" })).id);
      }
      return api("POST", "/issues", { title, body, labels: labels.map((label) => labelIds.get(label)) });
    },
    pulls: () => api("GET", "/pulls?state=all"),
    /** Clones into an empty folder, and leaves no credential there. */
    clone: (dir) =>
      runGit(dir, ["-c", `http.extraHeader=Authorization: token ${token}`, "clone", `${url}/${repo}.git`, "."]),
  };
}

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

function configuration(dir, port) {
  return `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = ${join(dir, "gitea.db")}
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = true
[webhook]
ALLOWED_HOST_LIST = loopback
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Error
`;
}
