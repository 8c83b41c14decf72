import { page, REPO, startForgeServer } from "./forge-server.ts";
import { showIssue, showPull } from "./github-server.ts";
import { route, secondsUntil } from "./tracker-server.ts";

const NOT_FOUND = { status: 404, body: { message: "not found" } };

/** A scripted Gitea, for the faults that a real one cannot be made to show. `gitea.ts` starts the real one. */
export function startScriptedGitea() {
  const labels = [];
  return startForgeServer({
    variable: "GITEA_TOKEN",
    firstState: "open",
    names: (number) => ({ id: String(number), identifier: `GT-${number}` }),
    tracker: (url) => ({ kind: "gitea", provider: { base_url: url, repo: REPO } }),
    // Gitea has no rate limit of its own. This is a proxy's.
    throttled: (time) => ({ status: 429, headers: { "retry-after": secondsUntil(time) }, body: "Too Many Requests" }),
    answer(request, server) {
      if (request.headers.authorization !== `token ${server.token}`) {
        return { status: 401, body: { message: "invalid username, password or token" } };
      }
      return route(request, `/api/v1/repos/${REPO}`, routes(request, server, labels)) ?? NOT_FOUND;
    },
  });
}

function routes(request, server, labels) {
  const { query, body } = request;
  const paged = (records) => page(request, records, { sizeKey: "limit", usual: 30, most: 50 });
  const inState = (state) => ["all", state].includes(query.state ?? "open");
  const label = (name) => ({ id: labels.indexOf(name) + 1 || labels.push(name), name });
  const show = (issue) => ({ ...showIssue(issue, server), labels: issue.labels.map(label) });
  const showOurs = (pull) => showPull({ ...pull, draft: pull.title.startsWith("WIP:") }, server, "");
  const onIssue = (answer) => (number, id) => {
    const issue = server.issues[number - 1];
    return issue && !issue.deleted ? answer(issue, id) : NOT_FOUND;
  };
  return {
    GET: () => ({ body: { default_branch: "main" } }),
    "GET /issues": () => {
      const issues = server.visible().filter((issue) => inState(issue.state) && !(issue.isPull && query.type));
      return paged(issues.toReversed().map(show));
    },
    "GET /issues/*": onIssue((issue) => ({ body: show(issue) })),
    "PATCH /issues/*": onIssue((issue) => ({ status: 201, body: show(Object.assign(issue, { state: body.state })) })),
    "GET /issues/*/dependencies": onIssue((issue) => ({ body: issue.blockedBy.map(show) })),
    "POST /issues/*/comments": onIssue((issue) => ({ status: 201, body: { id: issue.comments.push(body.body) } })),
    "GET /labels": () => ({ body: paged(labels.map(label)).body, headers: { "x-total-count": labels.length } }),
    "POST /labels": () => ({ status: 201, body: { id: labels.push(body.name), name: body.name } }),
    "POST /issues/*/labels": onIssue((issue) => {
      issue.labels = [...new Set([...issue.labels, ...body.labels.flatMap((id) => labels[id - 1] ?? [])])];
      return { body: show(issue).labels };
    }),
    "DELETE /issues/*/labels/*": onIssue((issue, id) => {
      issue.labels = issue.labels.filter((name) => name !== labels[id - 1]);
      return { status: 204 };
    }),
    "GET /branches/*": (name) => (server.tip(name) ? { body: { commit: { id: server.tip(name) } } } : NOT_FOUND),
    "GET /pulls": () =>
      paged(
        server.pulls
          .toReversed()
          .map(showOurs)
          .filter((pull) => inState(pull.state)),
      ),
    "GET /pulls/*/*": (base, head) => {
      const pull = server.pulls.find((pull) => pull.base === base && pull.head === head && !pull.fork);
      return pull ? { body: showOurs(pull) } : NOT_FOUND;
    },
    "POST /pulls": () => {
      const pull = server.openPull(body);
      return pull ? { status: 201, body: showOurs(pull) } : { status: 409, body: { message: "already exists" } };
    },
    "PATCH /pulls/*": (number) => {
      const pull = server.pulls[number - 1000];
      if (pull.state === "merged" && body.state)
        return { status: 412, body: { message: "cannot change state of this pull request, it was already merged" } };
      return { status: 201, body: showOurs(Object.assign(pull, body)) };
    },
  };
}
