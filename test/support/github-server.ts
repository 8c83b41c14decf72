import { page, REPO, startForgeServer } from "./forge-server.ts";
import { forgeTeam } from "./forge-team.ts";
import { answerRequests, answerStorage } from "./github-requests.ts";
import { route } from "./tracker-server.ts";

const NOT_FOUND = { status: 404, body: { message: "Not Found" } };

/**
 * GitHub, with the repository acme/widgets. An issue with `isPull` is listed as a pull request is, and a closed pull
 * request with `recreated` has lost its branch. As on an Enterprise Server, `lacks` may list "summary" and "route",
 * the two parts of issue dependencies.
 */
export async function startGithub() {
  const github = await startForgeServer({
    variable: "GITHUB_TOKEN",
    firstState: "open",
    etags: true,
    free304: true,
    names: (number) => ({ id: String(number), identifier: `GH-${number}` }),
    tracker: (url) => ({ kind: "github", provider: { api_url: `${url}/api/v3`, repo: REPO } }),
    throttled: (time) => ({
      status: 403,
      headers: { "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(Math.ceil(time / 1000)) },
      body: { message: "API rate limit exceeded for user ID 1." },
    }),
    answer(request, server) {
      if (!request.headers["user-agent"]) return { status: 403, body: "Request forbidden by administrative rules." };
      if (request.path.startsWith("/storage/")) return answerStorage(request, server);
      if (request.headers.authorization !== `Bearer ${server.token}`) {
        return { status: 401, body: { message: "Bad credentials" } };
      }
      const aboutRequest = answerRequests(request, server, (pull) => showPull(pull, server, "acme:"));
      return aboutRequest ?? route(request, `/api/v3/repos/${REPO}`, routes(request, server)) ?? NOT_FOUND;
    },
  });
  const logins = { self: "rostrum", teammate: "teammate", stranger: "stranger", bot: "review-bot[bot]" };
  return Object.assign(github, { team: forgeTeam(github, logins) });
}

function routes(request, server) {
  const { query, body } = request;
  // GitHub's links name the repository by its id.
  const base = request.url.href.replace(`/repos/${REPO}`, "/repositories/1");
  const paged = (records) => page(request, records, { sizeKey: "per_page", usual: 30, most: 100, base });
  const inState = (state) => ["all", state].includes(query.state ?? "open");
  const show = (issue) => ({
    ...showIssue(issue, server),
    node_id: `I_${issue.number}`,
    issue_dependencies_summary: server.lacks?.includes("summary")
      ? undefined
      : {
          blocked_by: issue.blockedBy.filter(({ state }) => state === "open").length,
          total_blocked_by: issue.blockedBy.length,
        },
  });
  const onIssue = (answer) => (number, name) => {
    const issue = server.issues[number - 1];
    if (issue?.deleted) return { status: 410, body: { message: "This issue was deleted" } };
    return issue ? answer(issue, name) : NOT_FOUND;
  };
  return {
    GET: () => ({
      body: {
        id: 1,
        default_branch: "main",
        clone_url: server.cloneUrl,
        permissions: { pull: true, push: server.team.rules.mayMerge },
      },
    }),
    "GET /issues": () => {
      const issues = server.visible().filter((issue) => inState(issue.state));
      return paged((query.direction === "asc" ? issues : issues.toReversed()).map(show));
    },
    "GET /issues/*": onIssue((issue) => ({ body: show(issue) })),
    "PATCH /issues/*": onIssue((issue) => ({ body: show(Object.assign(issue, { state: body.state })) })),
    "GET /issues/*/dependencies/blocked_by": onIssue((issue) =>
      server.lacks?.includes("route") ? NOT_FOUND : paged(issue.blockedBy.map(show)),
    ),
    "POST /issues/*/comments": onIssue((issue) => ({ status: 201, body: { id: issue.comments.push(body.body) } })),
    "POST /issues/*/labels": onIssue((issue) => {
      issue.labels = [...new Set([...issue.labels, ...body.labels])];
      return { body: show(issue).labels };
    }),
    "DELETE /issues/*/labels/*": onIssue((issue, name) => {
      if (!issue.labels.includes(name)) return NOT_FOUND;
      issue.labels = issue.labels.filter((label) => label !== name);
      return { body: show(issue).labels };
    }),
    "GET /branches/*": (name) => (server.tip(name) ? { body: { commit: { sha: server.tip(name) } } } : NOT_FOUND),
    "GET /pulls": () => {
      const pulls = server.pulls.toReversed().map((pull) => showPull(pull, server, pull.fork ? "stranger:" : "acme:"));
      return paged(pulls.filter((pull) => inState(pull.state) && (!query.head || pull.head.label === query.head)));
    },
    "POST /pulls": () => {
      const pull = server.openPull(body);
      if (!pull) return { status: 422, body: { message: "Validation Failed" } };
      return { status: 201, body: showPull(pull, server, "acme:") };
    },
    "PATCH /pulls/*": (number) => {
      const pull = server.pulls[number - 1000];
      if ((pull.recreated || pull.state === "merged") && body.state === "open") {
        const why = pull.recreated
          ? `${pull.head} branch was force-pushed or recreated`
          : "pull request cannot be reopened";
        const message = `state cannot be changed. The ${why}.`;
        const errors = [{ resource: "PullRequest", code: "custom", field: "state", message }];
        return { status: 422, body: { message: "Validation Failed", errors } };
      }
      return { body: showPull(Object.assign(pull, body), server, "acme:") };
    },
  };
}

export function showIssue(issue, server) {
  return {
    id: 9000 + issue.number,
    number: issue.number,
    title: issue.title,
    body: issue.description,
    state: issue.state,
    html_url: `${server.url}/${REPO}/issues/${issue.number}`,
    user: issue.author && { login: issue.author },
    assignee: issue.assignee && { login: issue.assignee },
    labels: issue.labels.map((name) => ({ id: 1, name })),
    ...(issue.isPull && { pull_request: { merged_at: null } }),
    created_at: issue.createdAt,
    updated_at: issue.updatedAt,
  };
}

export function showPull(pull, server, owner) {
  const repo = { id: 1, full_name: REPO };
  return {
    number: pull.number,
    html_url: pull.url,
    state: pull.state === "open" ? "open" : "closed",
    draft: pull.draft,
    merged_at: pull.state === "merged" ? "2026-01-02T00:00:00Z" : null,
    head: {
      label: `${owner}${pull.head}`,
      sha: pull.mergedTip ?? server.tip(pull.head),
      repo: pull.fork ? { id: 2, full_name: "stranger/widgets" } : repo,
    },
    base: { repo },
  };
}
