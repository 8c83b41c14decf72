// The comments on a scripted forge's issues, and the accounts that write them.
import { page, REPO } from "./forge-server.ts";
import { commentsOn, route } from "./tracker-server.ts";

/** The token is `rostrum`'s. `stranger` may read, and the others may push. Any other name has no account. */
const ACCOUNTS = ["rostrum", "teammate", "stranger", "robot"];
const idOf = (name) => ACCOUNTS.indexOf(name) + 1;
const mayPush = (name) => ACCOUNTS.includes(name) && name !== "stranger";

/** Gives a function that starts the same server with these routes added. */
export function withComments(start) {
  return async () => {
    const server = await start();
    const show = (number, toRecord) =>
      commentsOn(server.issues[number - 1], "rostrum").map((comment) => ({
        id: comment.id,
        body: comment.text,
        ...toRecord(comment.author),
        ...comment.record,
      }));
    server.intercept = (request) => ({ github, gitlab, gitea })[server.tracker.kind](request, show);
    return server;
  };
}

function github(request, show) {
  const toRecord = (login) => ({
    user: login && { login, type: login === "robot" ? "Bot" : "User" },
    performed_via_github_app: null,
  });
  return route(request, "/api", {
    "POST /graphql": () => ({ body: { data: { viewer: { login: "rostrum" } } } }),
    [`GET /v3/repos/${REPO}/issues/*/comments`]: (number) =>
      page(request, show(number, toRecord), { sizeKey: "per_page", usual: 30, most: 100 }),
    [`GET /v3/repos/${REPO}/collaborators/*/permission`]: (login) =>
      idOf(login)
        ? { body: { permission: mayPush(login) ? "write" : "read" } }
        : { status: 404, body: { message: `${login} is not a user` } },
  });
}

function gitlab(request, show) {
  const { query } = request;
  const user = (username) => ({ id: idOf(username), username, state: "active" });
  const project = `/projects/${encodeURIComponent(REPO)}`;
  return route(request, "/api/v4", {
    "GET /user": () => ({ body: user("rostrum") }),
    "GET /users": () => ({ body: ACCOUNTS.filter((name) => name === query.username).map(user) }),
    "GET /users/*": (id) => ({ body: { ...user(ACCOUNTS[id - 1]), bot: ACCOUNTS[id - 1] === "robot" } }),
    [`GET ${project}/members/all/*`]: (id) => ({
      body: { ...user(ACCOUNTS[id - 1]), access_level: mayPush(ACCOUNTS[id - 1]) ? 30 : 20 },
    }),
    [`GET ${project}/issues/*/notes`]: (iid) => {
      const notes = show(iid, (name) => ({ author: name && user(name), system: false, imported: false }));
      return page(request, query.sort === "asc" ? notes : notes.toReversed(), {
        sizeKey: "per_page",
        usual: 20,
        most: 100,
      });
    },
  });
}

/** As in a repository that a person owns, for a token that does not administer it. `robot` stands for Actions. */
function gitea(request, show) {
  const user = (login) => ({ id: login === "robot" ? -2 : idOf(login) || -1, login });
  return route(request, "/api/v1", {
    "GET /user": () => ({ body: user("rostrum") }),
    [`GET /repos/${REPO}/assignees`]: () => ({ body: ["rostrum", "teammate"].map(user) }),
    [`GET /repos/${REPO}/teams`]: () => ({ status: 405, body: { message: "repo is not owned by an organization" } }),
    [`GET /repos/${REPO}/collaborators/*/permission`]: () => ({
      status: 403,
      body: { message: "Only admins can query all permissions" },
    }),
    [`GET /repos/${REPO}/issues/*/comments`]: (number) => ({
      body: show(number, (login) => ({ user: login && user(login), original_author: "" })),
    }),
  });
}
