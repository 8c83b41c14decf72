import { commentsOn, route, secondsUntil, startTrackerServer } from "./tracker-server.ts";

const CATEGORIES = { "To Do": "new", "In Progress": "indeterminate", "In Review": "indeterminate", Done: "done" };
const GERMAN = { "To Do": "Zu erledigen", "In Progress": "In Arbeit", Done: "Fertig", Highest: "Höchste" };
export const GATEWAY = "/ex/jira/11111111-2222-3333-4444-555555555555";
const EMAIL = "bot@example.com";

const user = (roles, fields = {}) => ({ accountType: "atlassian", active: true, roles, ...fields });
const USERS = {
  rostrum: user(["jira-software"]),
  teammate: user(["jira-software"]),
  // A service desk's customer who has an Atlassian account.
  stranger: user([]),
  customer: user([], { accountType: "customer" }),
  guest: user(["jira-software"], { guest: true }),
  former: user(["jira-software"], { active: false }),
  robot: user(["jira-software"], { accountType: "app" }),
};

const refusal = (status, message) => ({ status, body: { errorMessages: [message], errors: {} } });

/**
 * Jira Cloud, with the project OPS. An issue may also have `priority`, `project` and a rich `document`.
 * Set `german` for a user with that language, and `scoped` for a token that works only below `GATEWAY`.
 */
export function startJira() {
  return startTrackerServer({
    variable: "JIRA_API_TOKEN",
    firstState: "To Do",
    names: (number) => ({ id: String(10_000 + number), identifier: `OPS-${number}` }),
    tracker: (url) => ({
      kind: "jira",
      provider: { base_url: url, email: EMAIL, project_key: "OPS" },
      active_states: ["To Do", "In Progress"],
      terminal_states: ["Done"],
    }),
    throttled: (time) => ({
      ...refusal(429, "Rate limit exceeded."),
      headers: { "retry-after": secondsUntil(time), "x-ratelimit-reset": new Date(time).toISOString() },
    }),
    answer(request, server) {
      const root = server.scoped ? GATEWAY : "";
      const login = `Basic ${btoa(`${EMAIL}:${server.token}`)}`;
      if (request.headers.authorization !== login || !request.path.startsWith(root)) {
        // A refused login is served as a stranger, who sees no issues.
        const stranger = request.method === "POST" ? { body: { issues: [], isLast: true } } : refusal(404, "Not found");
        return { ...stranger, headers: { "x-seraph-loginreason": "AUTHENTICATED_FAILED" } };
      }
      return route(request, `${root}/rest/api/3`, routes(request, server)) ?? refusal(404, "Not found");
    },
  });
}

function routes({ body, query }, server) {
  const translated = (name) => (server.german && GERMAN[name]) || name;
  const statusesOf = (issues) => [...new Set([...Object.keys(CATEGORIES), ...issues.map(({ state }) => state)])];
  const statuses = statusesOf(server.issues);
  const status = (name) => ({
    id: String(statuses.indexOf(name) + 1),
    name: translated(name),
    statusCategory: { key: CATEGORIES[name] },
  });
  // Only the routes for statuses give the untranslated name, which is the one that JQL takes.
  const details = (name) => ({ ...status(name), untranslatedName: name });
  const link = (side) => (other) => ({
    type: { name: "Blocks", inward: "is blocked by", outward: "blocks" },
    [side]: { id: other.id, key: other.identifier, fields: { status: status(other.state) } },
  });
  const show = (issue, wanted = []) => {
    const paragraph = { type: "paragraph", content: [{ type: "text", text: issue.description }] };
    const blocked = server.visible().filter((other) => other.blockedBy.includes(issue));
    const fields = {
      summary: issue.title,
      description: issue.document ?? (issue.description && { type: "doc", version: 1, content: [paragraph] }),
      status: status(issue.state),
      project: { key: issue.project ?? "OPS" },
      priority: issue.priority && {
        name: translated(issue.priority),
        iconUrl: `${server.url}/images/icons/priorities/${issue.priority.toLowerCase()}.svg`,
      },
      labels: issue.labels,
      assignee: issue.assignee && { accountId: issue.assignee },
      creator: issue.author && { accountId: issue.author },
      issuelinks: [...issue.blockedBy.map(link("inwardIssue")), ...blocked.map(link("outwardIssue"))],
      created: issue.createdAt.replace("Z", "+0000"),
      updated: issue.updatedAt.replace("Z", "+0000"),
    };
    return {
      id: issue.id,
      key: issue.identifier,
      fields: Object.fromEntries(wanted.map((name) => [name, fields[name]])),
    };
  };
  const find = (name) => server.visible().find((issue) => issue.id === name || issue.identifier === name);
  const onIssue = (answer) => (name) => (find(name) ? answer(find(name)) : refusal(404, "Issue does not exist"));
  const moves = Object.keys(CATEGORIES).map((name, id) => ({ id: `${id}1`, name: `Go ${id}`, to: status(name) }));
  const showComment = ({ id, author, text, record }) => ({
    id: String(id),
    author: author ? { accountId: author, accountType: USERS[author]?.accountType ?? "atlassian" } : undefined,
    body: { type: "doc", version: 1, content: [{ type: "paragraph", content: [{ type: "text", text }] }] },
    ...record,
  });
  return {
    "GET /myself": () => ({ body: { accountId: "rostrum" } }),
    "GET /user": () => {
      if (!USERS[query.accountId]) return refusal(404, "Specified user does not exist");
      const { roles, ...fields } = USERS[query.accountId];
      const items = query.expand === "applicationRoles" ? roles.map((key) => ({ key })) : [];
      return { body: { accountId: query.accountId, ...fields, applicationRoles: { size: roles.length, items } } };
    },
    "GET /issue/*/comment": onIssue((issue) => {
      const all = commentsOn(issue, "rostrum").map(showComment);
      const [startAt, maxResults] = [Number(query.startAt ?? 0), Math.min(query.maxResults ?? 100, 100)];
      return { body: { startAt, maxResults, total: all.length, comments: all.slice(startAt, startAt + maxResults) } };
    }),
    "GET /project/OPS": () => ({ body: { key: "OPS" } }),
    "GET /project/OPS/statuses": () => ({
      body: [{ name: "Task", statuses: statusesOf(server.issues.filter(({ project }) => !project)).map(details) }],
    }),
    "GET /status/*": (id) => statuses[id - 1] && { body: details(statuses[id - 1]) },
    "POST /search/jql": () => {
      const [, project, list] = /^project = ("\w+") AND status IN \((.*)\)( ORDER BY .*)?$/.exec(body.jql) ?? [];
      if (!project) return refusal(400, "Error in the JQL Query");
      const states = JSON.parse(`[${list.toLowerCase()}]`);
      const found = server
        .visible()
        .filter(
          (issue) => (issue.project ?? "OPS") === JSON.parse(project) && states.includes(issue.state.toLowerCase()),
        );
      const start = Number(body.nextPageToken?.replace("at-", "") ?? 0);
      const end = start + Math.min(body.maxResults ?? 50, 100);
      const issues = found.slice(start, end).map((issue) => show(issue, body.fields));
      return {
        body: { issues, isLast: end >= found.length, ...(end < found.length && { nextPageToken: `at-${end}` }) },
      };
    },
    "POST /issue/bulkfetch": () => {
      if (body.issueIdsOrKeys.length > 100) return refusal(400, "Too many issues");
      const issues = body.issueIdsOrKeys.flatMap((name) => find(name) ?? []).map((issue) => show(issue, body.fields));
      return { body: { issues, issueErrors: [] } };
    },
    "GET /issue/*": onIssue((issue) => {
      const transitions =
        query.expand === "transitions" ? moves.filter(({ to }) => to.id !== status(issue.state).id) : undefined;
      return { body: { ...show(issue, query.fields?.split(",") ?? ["summary"]), transitions } };
    }),
    "POST /issue/*/transitions": onIssue((issue) => {
      issue.state = statuses[moves.find(({ id }) => id === body.transition.id).to.id - 1];
      return { status: 204 };
    }),
    "POST /issue/*/comment": onIssue((issue) => {
      const paragraphs = body.body.type === "doc" && body.body.content.map(({ content }) => content);
      if (!paragraphs || paragraphs.flat().some(({ text }) => text === "")) return refusal(400, "INVALID_INPUT");
      const text = paragraphs.map((nodes) => nodes.map((node) => node.text ?? "\n").join("")).join("\n\n");
      return { status: 201, body: { id: String(issue.comments.push(text)) } };
    }),
  };
}
