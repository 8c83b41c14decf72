import { commentsOn, route, secondsUntil, startTrackerServer } from "./tracker-server.ts";

const PROJECT = "1200000000000001";
const SECTIONS = ["To do", "Doing", "Review", "Done"].map((name, index) => ({ gid: `${70 + index}`, name }));

/** The users' workspace memberships. The project is in workspace 1. */
const membership = (gid, fields = {}) => ({ workspace: { gid }, is_active: true, is_guest: false, ...fields });
const MEMBERSHIPS = {
  rostrum: [membership("1")],
  teammate: [membership("2", { is_guest: true }), membership("1")],
  stranger: [membership("2"), membership("1", { is_guest: true })],
  former: [membership("1", { is_active: false })],
};

const refusal = (status, message) => ({ status, body: { errors: [{ message }] } });

/** Asana, with one project. An issue may also have `completed` and `project`. */
export function startAsana() {
  return startTrackerServer({
    variable: "ASANA_PAT",
    firstState: "To do",
    names: (number) => ({ id: String(5000 + number), identifier: `ASANA-${5000 + number}` }),
    tracker: (url) => ({
      kind: "asana",
      provider: { endpoint: `${url}/api/1.0`, project_gid: PROJECT },
      active_states: ["To do", "Doing"],
      terminal_states: ["Done"],
    }),
    throttled: (time) => ({ ...refusal(429, "Too many requests"), headers: { "retry-after": secondsUntil(time) } }),
    answer(request, server) {
      if (request.headers.authorization !== `Bearer ${server.token}`) return refusal(401, "Not Authorized");
      if (request.query.limit > 100) return refusal(400, "limit: Value must be <= 100");
      return route(request, "/api/1.0", routes(request, server)) ?? refusal(404, "Unknown object");
    },
  });
}

function routes({ body, query }, server) {
  const wanted = ["gid", ...(query.opt_fields ?? "name").split(",").map((path) => path.split(".")[0])];
  const select = (record) => Object.fromEntries(wanted.map((name) => [name, record[name]]));
  const show = (issue) => {
    const section = SECTIONS.find(({ name }) => name === issue.state);
    const task = {
      gid: issue.id,
      name: issue.title,
      notes: issue.description ?? "",
      completed: issue.completed ?? false,
      resource_subtype: "default_task",
      permalink_url: `https://asana.example/0/${PROJECT}/${issue.id}`,
      assignee: issue.assignee && { gid: issue.assignee },
      created_by: issue.author && { gid: issue.author },
      tags: issue.labels.map((name) => ({ gid: "9", name })),
      dependencies: issue.blockedBy.map(({ id }) => ({ gid: id })),
      memberships: [
        { project: { gid: "3" }, section: { gid: "4", name: "Elsewhere" } },
        { project: { gid: issue.project ?? PROJECT }, section },
      ],
      created_at: issue.createdAt,
      modified_at: issue.updatedAt,
    };
    return select(task);
  };
  const showStory = ({ id, author, text, createdAt, record }) =>
    select({
      gid: String(id),
      resource_subtype: "comment_added",
      source: "web",
      text,
      created_by: author && { gid: author },
      created_at: createdAt,
      ...record,
    });
  const paged = (records) => {
    const start = Number(query.offset?.replace("at-", "") ?? 0);
    const end = start + Number(query.limit ?? records.length);
    return {
      body: { data: records.slice(start, end), next_page: end < records.length ? { offset: `at-${end}` } : null },
    };
  };
  const find = (gid) => server.visible().find((issue) => issue.id === gid);
  const onTask = (answer) => (gid) => find(gid) && answer(find(gid));
  const stateOf = (gid) => SECTIONS.find((section) => section.gid === gid).name;
  return {
    [`GET /projects/${PROJECT}/sections`]: () => paged(SECTIONS),
    [`GET /projects/${PROJECT}`]: () => ({ body: { data: select({ gid: PROJECT, workspace: { gid: "1" } }) } }),
    "GET /users/me": () => ({ body: { data: { gid: "rostrum" } } }),
    "GET /users/*/workspace_memberships": (gid) => MEMBERSHIPS[gid] && paged(MEMBERSHIPS[gid].map(select)),
    "GET /sections/*/tasks": (gid) =>
      paged(
        server
          .visible()
          .filter((issue) => !issue.project && issue.state === stateOf(gid))
          .filter((issue) => !(issue.completed && query.completed_since === "now"))
          .map(show),
      ),
    "POST /sections/*/addTask": (gid) => {
      find(body.data.task).state = stateOf(gid);
      return { body: { data: {} } };
    },
    "GET /tasks/*": onTask((issue) => ({ body: { data: show(issue) } })),
    "GET /tasks/*/dependencies": onTask((issue) => paged(issue.blockedBy.map(show))),
    "GET /tasks/*/stories": onTask((issue) => paged(commentsOn(issue, "rostrum").map(showStory))),
    "POST /tasks/*/stories": onTask((issue) => ({
      status: 201,
      body: { data: { gid: String(issue.comments.push(body.data.text)) } },
    })),
  };
}
