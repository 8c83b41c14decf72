import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { scratch } from "./scratch.ts";
import { startTrackerServer } from "./tracker-server.ts";

export const REPO = "acme/widgets";

/** Enough for git to run and commit, with none of the user's own settings. */
export const GIT_ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

/** Not synchronous, since the server that git talks to runs in this process. */
export async function runGit(cwd, args, env = {}) {
  return (await promisify(execFile)("git", args, { cwd, env: { ...GIT_ENV, ...env } })).stdout.trim();
}

/** A scripted tracker that also serves a real git repository, and keeps `pulls`. */
export async function startForgeServer(service) {
  let gitDir: string | undefined;
  const git = (...args) =>
    execFileSync("git", args, { cwd: server.gitDir(), env: GIT_ENV, input: "" }).toString().trim();
  const server = await startTrackerServer({
    ...service,
    async answer(request) {
      if (request.path.startsWith(`/${REPO}.git/`)) return serveGit(request, server);
      const reply = await service.answer(request, server);
      return service.etags && request.method === "GET" && !reply.status ? conditional(request, reply) : reply;
    },
  });
  return Object.assign(server, {
    cloneUrl: `${server.url}/${REPO}.git`,
    /** Each has `number`, `head`, `base`, `title`, `body`, `draft`, `url`, and a `state` of open, closed or merged. */
    pulls: [],
    /** The bare repository, with one commit on `main`. Clone from here; pushes come through `cloneUrl`. */
    gitDir() {
      if (gitDir) return gitDir;
      gitDir = scratch();
      git("init", "--quiet", "--bare", "--initial-branch=main");
      git("update-ref", "refs/heads/main", git("commit-tree", "-m", "Start", git("mktree")));
      return gitDir;
    },
    /** From the branch's own file where it has one, since a list of requests needs the tip of each. */
    tip(branch) {
      const file = join(server.gitDir(), "refs/heads", branch);
      if (existsSync(file)) return readFileSync(file, "utf8").trim();
      return git("for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`);
    },
    /** The calls to the API so far that count against the quota. */
    counted: () =>
      server.requests.filter(({ path, status }) => path.startsWith("/api/") && !(service.free304 && status === 304)),
    /** Undefined where a forge refuses: a branch is missing, or the same request is open. */
    openPull(fields) {
      const same = (pull) =>
        pull.state === "open" && !pull.fork && pull.head === fields.head && pull.base === fields.base;
      if (!fields.fork && (server.pulls.some(same) || !server.tip(fields.head) || !server.tip(fields.base))) return;
      const number = 1000 + server.pulls.length;
      const pull = { number, state: "open", url: `${server.url}/${REPO}/pull/${number}`, ...fields };
      server.pulls.push(pull);
      return pull;
    },
    merge: (pull) => Object.assign(pull, { state: "merged", mergedTip: server.tip(pull.head) }),
  });
}

/** One page of `records`, with the `Link` header that all three forges send. */
export function page(request, records, { sizeKey, usual, most, base = request.url.href }) {
  const size = Math.min(Number(request.query[sizeKey] ?? usual), most);
  const number = Number(request.query.page ?? 1);
  const link = (to, rel) =>
    `<${base.split("?")[0]}?${new URLSearchParams({ ...request.query, page: to })}>; rel="${rel}"`;
  const links = [number > 1 && link(number - 1, "prev"), number * size < records.length && link(number + 1, "next")];
  const headers = links.some(Boolean) ? { link: links.filter(Boolean).join(", ") } : {};
  return { headers, body: records.slice((number - 1) * size, number * size) };
}

function conditional(request, reply) {
  const etag = `W/"${createHash("sha1").update(JSON.stringify(reply.body)).digest("hex")}"`;
  if (request.headers["if-none-match"] === etag) return { status: 304, headers: { etag } };
  return { ...reply, headers: { ...reply.headers, etag } };
}

function serveGit({ method, path, url, headers, body }, server) {
  const login = Buffer.from(headers.authorization?.replace("Basic ", "") ?? "", "base64").toString();
  if (!login.endsWith(`:${server.token}`)) return { status: 401, headers: { "www-authenticate": "Basic" } };
  const env = {
    ...GIT_ENV,
    GIT_PROJECT_ROOT: server.gitDir(),
    GIT_HTTP_EXPORT_ALL: "1",
    REMOTE_USER: "rostrum",
    REQUEST_METHOD: method,
    PATH_INFO: path.slice(`/${REPO}.git`.length),
    QUERY_STRING: url.search.slice(1),
    CONTENT_TYPE: headers["content-type"],
    HTTP_CONTENT_ENCODING: headers["content-encoding"],
  };
  const output = execFileSync("git", ["http-backend"], { env, input: body });
  const end = output.indexOf("\r\n\r\n");
  const lines = output.subarray(0, end).toString().split("\r\n");
  return { headers: Object.fromEntries(lines.map((line) => line.split(": "))), body: output.subarray(end + 4) };
}
