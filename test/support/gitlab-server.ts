import { page, REPO, startForgeServer } from "./forge-server.ts";
import { forgeTeam } from "./forge-team.ts";
import { answerRequests, showRules } from "./gitlab-requests.ts";
import { route, secondsUntil } from "./tracker-server.ts";

const NOT_FOUND = { status: 404, body: { message: "404 Not found" } };

/**
 * GitLab, with the project acme/widgets. As GitLab does, it obeys a line `/close` in a comment.
 * `lag` is the number of requests about a branch that it answers as if the branch had not been pushed yet.
 */
export async function startGitlab() {
  const gitlab = await startForgeServer({
    variable: "GITLAB_PAT",
    firstState: "opened",
    etags: true,
    names: (number) => ({ id: String(number), identifier: `GL-${number}` }),
    tracker: (url) => ({ kind: "gitlab", provider: { api_url: `${url}/api/v4`, project_path: REPO } }),
    throttled: (time) => ({
      status: 429,
      headers: {
        "retry-after": secondsUntil(time),
        "ratelimit-remaining": "0",
        "ratelimit-reset": String(Math.ceil(time / 1000)),
      },
      body: "Retry later",
    }),
    answer(request, server) {
      if (request.headers["private-token"] !== server.token)
        return { status: 401, body: { message: "401 Unauthorized" } };
      const aboutRequest = answerRequests(request, server, (pull) => showPull(pull, server));
      return (
        aboutRequest ??
        route(request, `/api/v4/projects/${encodeURIComponent(REPO)}`, routes(request, server)) ??
        NOT_FOUND
      );
    },
  });
  const logins = { self: "rostrum", teammate: "teammate", stranger: "stranger", bot: "review-bot" };
  return Object.assign(gitlab, { team: forgeTeam(gitlab, logins) });
}

function routes(request, server) {
  const { query, body } = request;
  const paged = (records) => page(request, records, { sizeKey: "per_page", usual: 20, most: 100 });
  const inState = ({ state }) => ["all", state].includes(query.state ?? "all");
  const show = (issue) => ({
    id: 9000 + issue.number,
    iid: issue.number,
    project_id: 1,
    title: issue.title,
    description: issue.description,
    state: issue.state,
    web_url: `${server.url}/${REPO}/-/issues/${issue.number}`,
    author: issue.author && { id: 5, username: issue.author },
    assignees: issue.assignee ? [{ id: 6, username: issue.assignee }] : [],
    labels: issue.labels,
    references: { short: `#${issue.number}`, relative: `#${issue.number}`, full: `${REPO}#${issue.number}` },
    created_at: issue.createdAt,
    updated_at: issue.updatedAt,
  });
  const sees = (branch) => !(server.lag-- > 0) && server.tip(branch);
  const onIssue = (answer) => (number) => {
    const issue = server.issues[number - 1];
    return issue && !issue.deleted ? answer(issue) : NOT_FOUND;
  };
  return {
    GET: () => ({
      body: { id: 1, default_branch: "main", http_url_to_repo: server.cloneUrl, ...showRules(server).project },
    }),
    "GET /issues": () => {
      const issues = server.visible().filter(inState);
      return paged((query.sort === "asc" ? issues : issues.toReversed()).map(show));
    },
    "GET /issues/*": onIssue((issue) => ({ body: show(issue) })),
    "GET /issues/*/links": onIssue((issue) => {
      const link = (link_type) => (other) => ({ ...show(other), link_type });
      const blocked = server.visible().filter((other) => other.blockedBy.includes(issue));
      return { body: [...issue.blockedBy.map(link("is_blocked_by")), ...blocked.map(link("blocks"))] };
    }),
    "PUT /issues/*": onIssue((issue) => {
      issue.state = { close: "closed", reopen: "opened" }[body.state_event] ?? issue.state;
      const labels = new Set([...issue.labels, ...(body.add_labels?.split(",") ?? [])]);
      issue.labels = [...labels].filter((name) => !body.remove_labels?.split(",").includes(name));
      return { body: show(issue) };
    }),
    "POST /issues/*/notes": onIssue((issue) => {
      if (/^\/close\b/m.test(body.body.replaceAll("\r", ""))) issue.state = "closed";
      return { status: 201, body: { id: issue.comments.push(body.body) } };
    }),
    "GET /repository/branches/*": (name) =>
      sees(name)
        ? { body: { commit: { id: server.tip(name) }, ...showRules(server).branch } }
        : { status: 404, body: { message: "404 Branch Not Found" } },
    "GET /merge_requests": () => {
      const pulls = server.pulls.toReversed().filter((pull) => pull.head === (query.source_branch ?? pull.head));
      return paged(pulls.map((pull) => showPull(pull, server)).filter(inState));
    },
    "POST /merge_requests": () => {
      const { source_branch: head, target_branch: base, title, description } = body;
      if (!sees(head)) return { status: 400, body: { message: { source_branch: ["does not exist"] } } };
      const pull = server.openPull({ head, base, title, body: description });
      return pull
        ? { status: 201, body: showPull(pull, server) }
        : { status: 409, body: { message: ["already exists"] } };
    },
    "PUT /merge_requests/*": (number) => {
      const pull = server.pulls[number - 1000];
      const { title = pull.title, description = pull.body, squash = pull.squash } = body;
      Object.assign(pull, { title, body: description, squash });
      if (body.state_event === "reopen" && pull.state === "closed") pull.state = "open";
      return { body: showPull(pull, server) };
    },
  };
}

function showPull(pull, server) {
  return {
    iid: pull.number,
    web_url: pull.url,
    state: pull.state === "open" ? "opened" : pull.state,
    draft: pull.title.startsWith("Draft:"),
    sha: pull.mergedTip ?? server.tip(pull.head),
    source_project_id: pull.fork ? 2 : 1,
    target_project_id: 1,
  };
}
