// The scripted GitHub's reviews, checks and merges, over `server.team`.
import { buildSchema, graphqlSync } from "graphql";
import { page, REPO } from "./forge-server.ts";
import { route } from "./tracker-server.ts";

const NOT_FOUND = { status: 404, body: { message: "Not Found" } };
const STATES = { passed: "success", failed: "failure", canceled: "cancelled", pending: "pending" };
const REFUSALS = {
  closed: "Pull Request is not mergeable",
  undecided: "Pull Request is not mergeable",
  conflict: "Pull Request has merge conflicts",
  draft: "Pull Request is still a draft",
  approval: "At least 1 approving review is required by reviewers with write access.",
};

/** The part of GitHub's schema that is served. */
const SCHEMA = `
  scalar BigInt
  scalar GitObjectID
  type Query { viewer: User!, repository(owner: String!, name: String!): Repository }
  type Mutation { enqueuePullRequest(input: EnqueuePullRequestInput!): EnqueuePullRequestPayload }
  input EnqueuePullRequestInput { pullRequestId: ID!, expectedHeadOid: GitObjectID }
  type EnqueuePullRequestPayload { mergeQueueEntry: Node }
  type Node { id: ID! }
  type User { login: String! }
  type Repository { mergeQueue(branch: String): Node, pullRequest(number: Int!): PullRequest }
  type PullRequest { isInMergeQueue: Boolean!, reviewThreads(first: Int, after: String): Threads! }
  type Threads { nodes: [Thread], pageInfo: PageInfo! }
  type PageInfo { hasNextPage: Boolean!, endCursor: String }
  type Thread { isResolved: Boolean!, comments(first: Int): Comments! }
  type Comments { nodes: [Comment] }
  type Comment { fullDatabaseId: BigInt }
`;
let schema: unknown;

const time = (at) => new Date(at).toISOString().replace(/\.\d+/, "");
const user = (login) => ({ login, type: login.endsWith("[bot]") ? "Bot" : "User" });

/** The storage that a log's link points to, which refuses a request that also has a token. */
export function answerStorage(request, { team }) {
  return route(request, "/storage", {
    "GET /*": (id) => {
      if (request.headers.authorization) return { status: 400, body: "InvalidAuthenticationInfo" };
      const lines = team.results.find((result) => result.id === Number(id)).log.split("\n");
      return { body: `\uFEFF${lines.map((line) => `2026-01-01T00:00:00.0000000Z ${line}\n`).join("")}` };
    },
  });
}

/** Undefined for a request that is about something else. `showPull` gives what every list of pull requests has. */
export function answerRequests(request, server, showPull) {
  if (request.path === "/api/graphql") return answerGraphql(request.body, server.team);
  const paged = (records, key) => {
    const reply = page(request, records, { sizeKey: "per_page", usual: 30, most: 100 });
    return key ? { ...reply, body: { total_count: records.length, [key]: reply.body } } : reply;
  };
  const routes = { ...pullRoutes(request, server.team, paged, showPull), ...checkRoutes(request, server, paged) };
  return route(request, `/api/v3/repos/${REPO}`, routes);
}

function pullRoutes({ query, body }, team, paged, showPull) {
  const onPull = (answer) => (number) => team.pullAt(number) && answer(team.pullAt(number));
  const listed = (pull) => ({
    ...showPull(pull),
    node_id: `PR_${pull.number}`,
    title: pull.title,
    draft: pull.draft ?? false,
    base: { ...showPull(pull).base, ref: pull.base },
    merge_commit_sha: pull.mergeCommit ?? "f".repeat(40),
    updated_at: time(pull.updated),
  });
  const visible = (written) => written.filter(({ pending, author }) => !pending || author === team.logins.self);
  const showWritten = ({ id, author, text, at }) => ({ id, user: user(author), body: text, created_at: time(at) });
  return {
    "GET /pulls": () =>
      query.sort === "updated"
        ? paged(
            team
              .pulls()
              .sort((a, b) => b.updated - a.updated)
              .map(listed),
          )
        : undefined,
    "GET /pulls/*": onPull((pull) => {
      const obstacle = team.obstacle(pull);
      const mergeable = obstacle === "undecided" || obstacle === "closed" ? null : obstacle !== "conflict";
      return { body: { ...listed(pull), merged: pull.state === "merged", mergeable } };
    }),
    "GET /pulls/*/reviews": onPull((pull) =>
      paged(
        visible(pull.reviews).map((review) => ({
          ...showWritten(review),
          id: review.review,
          state: (review.pending && "PENDING") || (review.dismissed && "DISMISSED") || review.decision.toUpperCase(),
          commit_id: review.commit,
          submitted_at: review.pending ? undefined : time(review.at),
        })),
      ),
    ),
    "GET /pulls/*/comments": onPull((pull) =>
      paged(
        visible(pull.remarks.filter((remark) => remark.path)).map((remark) => ({
          ...showWritten(remark),
          pull_request_review_id: remark.review,
          in_reply_to_id: remark.answers,
          path: remark.path,
          line: remark.outdated ? null : remark.line,
          original_line: remark.line,
        })),
      ),
    ),
    "GET /issues/*/comments": onPull((pull) => paged(pull.remarks.filter((remark) => !remark.path).map(showWritten))),
    "POST /issues/*/comments": onPull((pull) => ({
      status: 201,
      body: showWritten(team.say(pull.number, "self", body.body)),
    })),
    "PUT /pulls/*/merge": onPull((pull) => {
      const refuse = (status, message) => ({ status, body: { message } });
      if (!team.rules.mayMerge) return refuse(403, "Resource not accessible by personal access token");
      if (body.sha && body.sha !== pull.sha)
        return refuse(409, "Head branch was modified. Review and try the merge again.");
      if (team.rules.queue) return refuse(405, "Changes must be made through the merge queue");
      if (team.obstacle(pull)) return refuse(405, REFUSALS[team.obstacle(pull)]);
      const message = `${body.commit_title ?? pull.title}\n\n${body.commit_message ?? ""}`;
      const { mergeCommit } = team.merge(pull.number, { method: body.merge_method ?? "merge", message });
      return { body: { sha: mergeCommit, merged: true, message: "Pull Request successfully merged" } };
    }),
    "GET /collaborators/*/permission": (login) =>
      Object.values(team.logins).includes(login)
        ? { body: { permission: team.mayPush(login) ? "write" : "read", user: user(login) } }
        : undefined,
  };
}

/** A job may have `annotations`, and a `suite` that `server.workflows` describes. */
function checkRoutes({ query }, server, paged) {
  const { results } = server.team;
  function latest(ref, isJob) {
    const commit = /^[\da-f]{40}$/.test(ref) ? ref : server.tip(ref);
    const own = results.filter((result) => result.commit === commit && Boolean(result.isJob) === isJob);
    return [...new Map(own.map((result) => [`${result.suite} ${result.name}`, result])).values()];
  }
  const onJob = (answer) => (id) => {
    const job = results.find((result) => result.isJob && result.id === Number(id));
    return job ? answer(job) : NOT_FOUND;
  };
  const showRun = ({ id, name, state, suite = 1, annotations = [], fields }) => ({
    id,
    name,
    status: state === "pending" ? "in_progress" : "completed",
    conclusion: state === "pending" ? null : STATES[state],
    html_url: `${server.url}/${REPO}/actions/runs/${suite}/job/${id}`,
    app: { slug: "github-actions" },
    check_suite: { id: suite },
    output: { title: null, summary: null, text: null, annotations_count: annotations.length },
    ...fields,
  });
  return {
    "GET /actions/runs": () =>
      paged(
        (server.workflows ?? []).filter((run) => run.head_sha === query.head_sha),
        "workflow_runs",
      ),
    "GET /commits/*/check-runs": (ref) => paged(latest(ref, true).map(showRun), "check_runs"),
    "GET /commits/*/status": (ref) => {
      const show = ({ id, name, state, description = null, url = null, fields }) => ({
        id,
        context: name,
        state: STATES[state],
        description,
        target_url: url,
        ...fields,
      });
      // GitHub's specification gives this list no `Link` header.
      return { body: paged(latest(ref, false).map(show), "statuses").body };
    },
    "GET /check-runs/*": onJob((job) => ({ body: showRun(job) })),
    "GET /check-runs/*/annotations": onJob((job) => paged(job.annotations ?? [])),
    "GET /actions/jobs/*/logs": onJob(({ id, log }) =>
      log === undefined ? NOT_FOUND : { status: 302, headers: { location: `${server.url}/storage/${id}?sig=signed` } },
    ),
  };
}

function answerGraphql({ query, variables }, team) {
  const pullRequest = ({ number }) => ({
    isInMergeQueue: Boolean(team.pullAt(number).queued),
    reviewThreads({ first, after }) {
      const threads = team.pullAt(number).remarks.filter((remark) => remark.path && !remark.answers);
      const end = Number(after ?? 0) + first;
      const nodes = threads.slice(end - first, end).map(({ id, resolved = false }) => ({
        isResolved: resolved,
        comments: { nodes: [{ fullDatabaseId: String(id) }] },
      }));
      return { nodes, pageInfo: { hasNextPage: end < threads.length, endCursor: String(end) } };
    },
  });
  const rootValue = {
    viewer: { login: team.logins.self },
    repository: { mergeQueue: team.rules.queue ? { id: "MQ_1" } : null, pullRequest },
    enqueuePullRequest({ input }) {
      const pull = team.pullAt(input.pullRequestId.replace("PR_", ""));
      if ((input.expectedHeadOid ?? pull.sha) !== pull.sha) throw new Error("The head is not the expected one");
      if (team.obstacle(pull) === "undecided")
        throw new Error(
          "Pull request mergeability check has not yet completed and Pull request not in mergeable state",
        );
      if (team.obstacle(pull)) throw new Error(REFUSALS[team.obstacle(pull)]);
      pull.queued = { method: "squash" };
      return { mergeQueueEntry: { id: `MQE_${pull.number}` } };
    },
  };
  schema ??= buildSchema(SCHEMA);
  const { data, errors } = graphqlSync({ schema, source: query, rootValue, variableValues: variables });
  return { body: { data, errors: errors?.map(({ message, path }) => ({ message, type: path && "UNPROCESSABLE" })) } };
}
