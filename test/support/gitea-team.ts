import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runGit } from "./forge-server.ts";
import { apiAs, eventually, startGitea } from "./gitea.ts";
import { registerRunner } from "./gitea-runner.ts";
import { writeFiles } from "./scratch.ts";

/** What the manual tells users to give Rostrum's token. */
const ROSTRUM_SCOPES = "write:repository,write:issue,read:user";

/**
 * A real Gitea with the accounts `owner`, `rostrum`, `teammate` and `stranger`, none of them an administrator.
 * Start it in `beforeAll`, `stop` it in `afterAll`, and give each test a `repository()`.
 */
export async function startGiteaTeam() {
  const gitea = await startGitea();
  const clones = mkdtempSync(join(tmpdir(), "rostrum-team-"));
  async function stop() {
    await gitea.stop();
    rmSync(clones, { recursive: true, force: true, maxRetries: 10 });
  }
  const accounts = {};
  try {
    for (const name of ["owner", "rostrum", "teammate", "stranger"]) {
      accounts[name] = await gitea.addAccount(name, name === "rostrum" ? ROSTRUM_SCOPES : "all");
    }
  } catch (error) {
    await stop();
    throw error;
  }
  let count = 0;
  const repository = (files) => createRepository({ url: gitea.url, accounts, clones }, `repo-${++count}`, files);
  return { ...gitea, accounts, stop, repository };
}

/** A public repository with a README and `files` on `main`. Rostrum and the teammate have write access. */
async function createRepository({ url, accounts, clones }, name, files) {
  const repo = `owner/${name}`;
  await apiAs(url, accounts.owner.token)("POST", "/user/repos", { name, auto_init: true, default_branch: "main" });
  const as = (account) => member(url, repo, account, join(clones, name, account.name));
  const [owner, rostrum, teammate, stranger] = Object.values(accounts).map(as);
  for (const { name } of [rostrum, teammate]) await owner.api("PUT", `/collaborators/${name}`, { permission: "write" });
  if (files) await owner.push("main", files);
  const service = { kind: "gitea", provider: { base_url: url, repo } };
  return {
    repo,
    owner,
    rostrum,
    teammate,
    stranger,
    /** The workflow's `tracker:` or `forge:` block, and the variables that make it act as `rostrum`. */
    tracker: service,
    forge: service,
    env: { GITEA_TOKEN: rostrum.token },
    /** Clones into an empty folder, with no credential. */
    clone: (dir) => runGit(dir, ["clone", "-q", `${url}/${repo}.git`, "."]),
    tip: async (branch) => (await owner.git("ls-remote", "origin", `refs/heads/${branch}`)).split("\t")[0],
    pull: (number) => owner.api("GET", `/pulls/${number}`),
    /** In any state, the oldest first. */
    async pulls() {
      const all = [];
      for (let page = 1; ; page++) {
        const pulls = await owner.api("GET", `/pulls?state=all&sort=oldest&limit=50&page=${page}`);
        all.push(...pulls);
        if (pulls.length < 50) return all;
      }
    },
    /** The plain comments on an issue or a request. */
    comments: async (number) =>
      (await owner.api("GET", `/issues/${number}/comments`)).map(({ user, body }) => ({ author: user.login, body })),
    /** `rules` are Gitea's, such as `required_approvals`, or `enable_status_check` with `status_check_contexts`. */
    protect: (branch, rules = {}) =>
      owner.api("POST", "/branch_protections", { rule_name: branch, enable_push: true, ...rules }),
    /** Gitea delivers only to loopback. */
    webhook: (address, secret, events = ["push", "status", "pull_request", "issue_comment"]) =>
      owner.api("POST", "/hooks", {
        type: "gitea",
        active: true,
        events,
        config: { url: address, content_type: "json", secret },
      }),
    /** For the jobs of an `actionsWorkflow` in `.gitea/workflows/`. */
    runner: () => registerRunner(url, owner.api),
  };
}

/** What one account can do in the repository. Its git commands share one clone, so run them one at a time. */
function member(url, repo, { name, token, password }, dir) {
  const api = (method, path, body) => apiAs(url, token)(method, `/repos/${repo}${path}`, body);
  const env = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: `${name}@example.com` };
  const run = (args) => runGit(dir, ["-c", `http.extraHeader=Authorization: token ${token}`, ...args], env);
  let cloned: Promise<string> | undefined;
  async function git(...args) {
    mkdirSync(dir, { recursive: true });
    cloned ??= run(["clone", "-q", `${url}/${repo}.git`, "."]);
    await cloned;
    return run(args);
  }
  const headOf = async (number) => (await api("GET", `/pulls/${number}`)).head.sha;

  /** `comments` are `{ path, line, body }`. The review is of the request's head, unless `commit` names another. */
  async function review(number, event, { body = "", comments = [], commit } = {}) {
    return api("POST", `/pulls/${number}/reviews`, {
      event,
      body,
      commit_id: commit ?? (await headOf(number)),
      comments: comments.map(({ line, ...comment }) => ({ ...comment, new_position: line })),
    });
  }

  /** Posts a form of the web interface, for what the API cannot do. */
  async function form(path, fields) {
    const cookies = new Map();
    async function send(address, values) {
      const headers = { cookie: [...cookies].map((pair) => pair.join("=")).join("; ") };
      const post = values && { method: "POST", body: new URLSearchParams({ _csrf: cookies.get("_csrf"), ...values }) };
      const reply = await fetch(url + address, { headers, redirect: "manual", ...post });
      for (const cookie of reply.headers.getSetCookie()) cookies.set(...cookie.split(";")[0].split("="));
      const text = await reply.text();
      if (reply.status >= 400) throw new Error(`${address}: ${reply.status} ${text}`);
    }
    await send("/user/login", { user_name: name, password });
    await send(`/${repo}`);
    await send(`/${repo}${path}`, fields);
  }

  return {
    name,
    token,
    /** Calls a path below the repository. */
    api,
    git,
    form,
    /** Commits on the branch's newest tip, or on `from` if the branch is new, and pushes. Gives the commit. */
    async push(branch, files, { message = `Change ${Object.keys(files).join(", ")}`, from = "main" } = {}) {
      await git("fetch", "-q", "--prune");
      const exists = (await git("for-each-ref", `refs/remotes/origin/${branch}`)) !== "";
      await git("checkout", "-q", "--detach", `origin/${exists ? branch : from}`);
      writeFiles(dir, files);
      await git("add", "-A");
      await git("commit", "-q", "--allow-empty", "-m", message);
      await git("push", "-q", "origin", `HEAD:refs/heads/${branch}`);
      return git("rev-parse", "HEAD");
    },
    /** `labels` are names, and are made if need be. */
    async addIssue({ title = "An issue", body = "", labels = [] } = {}) {
      const known = labels.length > 0 ? await api("GET", "/labels?limit=50") : [];
      const ids = [];
      for (const name of labels) {
        const label = known.find((label) => label.name === name);
        ids.push((label ?? (await api("POST", "/labels", { name, color: "#cccccc" }))).id);
      }
      return api("POST", "/issues", { title, body, labels: ids });
    },
    /** Gitea learns of a pushed branch a moment after the push. */
    open: (head, { base = "main", title = head, body = "" } = {}) =>
      eventually(() => api("POST", "/pulls", { head, base, title, body }), 10_000),
    /** `state` is `pending`, `success`, `failure`, `error`, `warning` or `skipped`. */
    status: (commit, context, state, { description, url } = {}) =>
      api("POST", `/statuses/${commit}`, { context, state, description, target_url: url }),
    comment: (number, body) => api("POST", `/issues/${number}/comments`, { body }),
    /** `event` is `APPROVED`, `REQUEST_CHANGES`, `COMMENT` or `PENDING`. */
    review,
    approve: (number, details) => review(number, "APPROVED", details),
    requestChanges: (number, body, comments) => review(number, "REQUEST_CHANGES", { body, comments }),
    /** Resolves the conversation that this line comment began. */
    resolve: (commentId, action = "Resolve") =>
      form("/issues/resolve_conversation", { origin: "timeline", action, comment_id: commentId }),
    close: (number) => api("PATCH", `/issues/${number}`, { state: "closed" }),
    reopen: (number) => api("PATCH", `/issues/${number}`, { state: "open" }),
    /** Gitea refuses for a few seconds after a push, while it looks for conflicts. */
    merge: (number, method = "squash") => eventually(() => api("POST", `/pulls/${number}/merge`, { Do: method })),
  };
}
