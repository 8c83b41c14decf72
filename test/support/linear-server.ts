import { buildSchema, execute, parse, validate, valueFromASTUntyped } from "graphql";
import { commentsOn, startTrackerServer } from "./tracker-server.ts";

const LINEAR_STATES = ["Backlog", "Todo", "In Progress", "Human Review", "Blocked", "Done", "Canceled"];

const USERS = { stranger: { guest: true }, former: { active: false }, robot: { app: true } };

const schema = buildSchema(`
  scalar IssueFilter
  scalar ProjectFilter
  type Query { viewer: User, issue(id: String!): Issue!, issues(filter: IssueFilter, first: Int, after: String): Issues! }
  extend type Query { projects(filter: ProjectFilter, first: Int): Names! }
  type Mutation { issueUpdate(id: String!, input: Update!): Payload!, commentCreate(input: Comment!): Payload! }
  input Update { stateId: String }
  input Comment { issueId: String, body: String }
  type Payload { success: Boolean! }
  type User { id: ID!, email: String!, app: Boolean!, guest: Boolean!, active: Boolean! }
  type Origin { id: ID, type: String }
  type IssueComment {
    id: ID!, body: String!, quotedText: String, createdAt: String!, user: User, parent: IssueComment
    botActor: Origin, externalUser: Origin, externalThread: Origin, syncedWith: [Origin!]
  }
  type Comments { nodes: [IssueComment!]!, pageInfo: PageInfo! }
  type Named { id: ID, name: String }
  type Names { nodes: [Named!]! }
  type Team { key: String!, states(first: Int): Names! }
  type Relation { type: String!, issue: Issue! }
  type Relations { nodes: [Relation!]! }
  type PageInfo { hasNextPage: Boolean!, endCursor: String }
  type Issues { nodes: [Issue!]!, pageInfo: PageInfo! }
  type Issue {
    id: ID!, identifier: String!, number: Float!, title: String, description: String, priority: Float, url: String
    branchName: String, createdAt: String, updatedAt: String, state: Named!, team: Team!, assignee: User, creator: User
    labels(first: Int): Names!, inverseRelations(first: Int): Relations!, comments(first: Int, after: String): Comments!
  }
`);

/** Linear, with the project `demo` and the viewer `user-me`. An issue may also have `priority`, `project`, `related`. */
export function startLinear() {
  return startTrackerServer({
    variable: "LINEAR_API_KEY",
    firstState: "Todo",
    names: (number) => ({ id: `id-${number}`, identifier: `ENG-${number}` }),
    tracker: (url) => ({ kind: "linear", provider: { endpoint: `${url}/graphql`, project_slug: "demo" } }),
    throttled: (time) => ({
      ...refusal(400, "RATELIMITED", "Rate limit exceeded"),
      headers: {
        "x-ratelimit-requests-remaining": "0",
        "x-ratelimit-requests-reset": String(time),
        "x-ratelimit-complexity-remaining": "2000",
        "x-ratelimit-complexity-reset": String(time + 600_000),
      },
    }),
    async answer(request, server) {
      if (request.headers.authorization !== server.token) return refusal(401, "AUTHENTICATION_ERROR", "Not signed in");
      const { query, variables } = request.body;
      const document = parse(query);
      const [error] = validate(schema, document);
      if (error) return refusal(400, "GRAPHQL_VALIDATION_FAILED", error.message);
      request.complexity = Math.ceil(complexity(document.definitions[0].selectionSet, variables));
      if (request.complexity > 10_000) return refusal(400, "INPUT_ERROR", "Query too complex");
      return { body: await execute({ schema, document, variableValues: variables, rootValue: root(server) }) };
    },
  });
}

function refusal(status, code, message) {
  return { status, body: { errors: [{ message, extensions: { code } }] } };
}

/** Linear's published rule, read strictly: a connection is an object, and multiplies everything inside it. */
function complexity({ selections }, variables) {
  return selections.reduce((sum, { selectionSet, arguments: args }) => {
    if (!selectionSet) return sum + 0.1;
    const first = args.find((arg) => arg.name.value === "first");
    const isConnection = selectionSet.selections.some((field) => field.name.value === "nodes");
    const size = first ? valueFromASTUntyped(first.value, variables) : 50;
    return sum + 1 + (isConnection ? size : 1) * complexity(selectionSet, variables);
  }, 0);
}

function root(server) {
  const named = (name) => ({ id: `state-${name}`, name });
  const connection = (nodes) => (args) => ({ nodes: nodes().slice(0, args.first ?? 50) });
  const relation = (type) => (issue) => ({ type, issue: show(issue) });
  const show = (issue) => ({
    ...issue,
    priority: issue.priority ?? 0,
    url: `https://linear.example/${issue.identifier}`,
    branchName: issue.identifier.toLowerCase(),
    state: named(issue.state),
    project: { slugId: issue.project ?? "demo" },
    team: { key: "ENG", states: connection(() => LINEAR_STATES.map(named)) },
    assignee: issue.assignee && { id: issue.assignee },
    creator: issue.author && { email: issue.author },
    labels: connection(() => issue.labels.map(named)),
    inverseRelations: connection(() => [
      ...(issue.related ?? []).map(relation("related")),
      ...issue.blockedBy.map(relation("blocks")),
    ]),
    // Linear lists the newest first.
    comments({ first = 50, after }) {
      const older = commentsOn(issue, "me@example.com").filter(({ id }) => !after || id < Number(after));
      const nodes = older.toReversed().slice(0, first).map(showComment);
      return { nodes, pageInfo: { hasNextPage: older.length > first, endCursor: nodes.at(-1)?.id } };
    },
  });
  const find = (id) => {
    const issue = server.visible().find((each) => each.id === id || each.identifier === id);
    if (!issue) throw new Error("Entity not found: Issue");
    return issue;
  };
  return {
    viewer: { id: "user-me", email: "me@example.com" },
    projects: ({ filter }) => ({ nodes: [{ id: "project", slugId: "demo" }].filter((each) => matches(each, filter)) }),
    issue: ({ id }) => show(find(id)),
    issues({ filter = {}, first = 50, after = "0" }) {
      if (first < 1 || first > 250) throw new Error("Argument Validation Error");
      const later = server.visible().filter((issue) => issue.number > Number(after));
      const matching = later.map(show).filter((issue) => matches(issue, filter));
      const nodes = matching.slice(0, first);
      return { nodes, pageInfo: { hasNextPage: matching.length > first, endCursor: nodes.at(-1)?.number } };
    },
    issueUpdate({ id, input }) {
      find(id).state = LINEAR_STATES.find((name) => named(name).id === input.stateId);
      return { success: true };
    },
    commentCreate: ({ input }) => ({ success: find(input.issueId).comments.push(input.body) > 0 }),
  };
}

function showComment({ id, author, text, createdAt, record }) {
  const user = author && { email: author, app: false, guest: false, active: true, ...USERS[author] };
  return { id, body: text, createdAt, user, ...record };
}

function matches(value, filter) {
  return Object.entries(filter).every(([key, operand]) => {
    if (key === "or") return operand.some((each) => matches(value, each));
    if (key === "eq") return value === operand;
    if (key === "in") return operand.includes(value);
    if (key === "eqIgnoreCase") return value.toLowerCase() === operand.toLowerCase();
    return matches(value[key], operand);
  });
}
