// The scripted GitLab's discussions, pipelines and merges, over `server.team`.
import { page, REPO } from "./forge-server.ts";
import { route } from "./tracker-server.ts";

const STATES = { passed: "success", failed: "failed", canceled: "canceled", pending: "running" };
const OBSTACLES = {
  closed: "not_open",
  undecided: "checking",
  conflict: "conflict",
  draft: "draft_status",
  approval: "not_approved",
};
const DECISION_NOTES = { approved: "approved this merge request", changes_requested: "requested changes" };
const REVIEWER_STATES = { approved: "approved", changes_requested: "requested_changes", commented: "reviewed" };

const time = (at) => new Date(at).toISOString();
const refuse = (status, message) => ({ status, body: { message } });

/** Undefined for a request that is about something else. `showPull` gives what every list of merge requests has. */
export function answerRequests(request, server, showPull) {
  const { team } = server;
  const paged = (records) => page(request, records, { sizeKey: "per_page", usual: 20, most: 100 });
  const logins = Object.values(team.logins);
  const user = (username) => ({ id: 701 + logins.indexOf(username), username, state: "active" });
  const onUser = (answer) => (id) => logins[id - 701] && answer(logins[id - 701]);
  const project = {
    ...requestRoutes(request, server, paged, showPull),
    ...noteRoutes(request, server, paged, user),
    ...pipelineRoutes(request, server, paged),
    "GET /members/all/*": onUser((login) =>
      team.mayPush(login)
        ? { body: { ...user(login), access_level: 30, membership_state: "active" } }
        : refuse(404, "404 Not found"),
    ),
  };
  return (
    route(request, `/api/v4/projects/${encodeURIComponent(REPO)}`, project) ??
    route(request, "/api/v4", {
      "GET /user": () => ({ body: user(team.logins.self) }),
      "GET /users": () => ({ body: logins.filter((login) => login === request.query.username).map(user) }),
      "GET /users/*": onUser((login) => ({ body: { ...user(login), bot: login === team.logins.bot } })),
      "GET /personal_access_tokens/self": () => ({ body: { scopes: server.scopes ?? ["api"] } }),
    })
  );
}

/** What the project and its branches show of the rules. `server.settings` adds to it. */
export function showRules({ team: { rules }, settings }) {
  return {
    project: {
      squash_option: "default_off",
      merge_trains_enabled: rules.queue,
      merge_pipelines_enabled: rules.queue,
      ...settings,
    },
    branch: { protected: !rules.mayMerge, can_push: rules.mayMerge, developers_can_merge: false },
  };
}

function onPull(team, answer) {
  return (number) => team.pullAt(number) && answer(team.pullAt(number));
}

function requestRoutes({ query, body }, server, paged, showPull) {
  const { team } = server;
  const show = (pull) => ({
    ...showPull(pull),
    sha: pull.sha,
    title: pull.title,
    target_branch: pull.base,
    squash: pull.squash ?? false,
    detailed_merge_status: OBSTACLES[team.obstacle(pull)] ?? "mergeable",
    merge_error: null,
    merge_commit_sha: pull.mergeCommit ?? null,
    squash_commit_sha: null,
  });
  /** As in GitLab, `squash: false` does not untick the request's own box. */
  const merging = (obstructed, answer) =>
    onPull(team, (pull) => {
      if (!team.rules.mayMerge) return refuse(401, "401 Unauthorized");
      if (body.sha && body.sha !== pull.sha)
        return refuse(409, `SHA does not match HEAD of source branch: ${pull.sha}`);
      if (team.obstacle(pull)) return obstructed;
      const squash = body.squash || pull.squash;
      return answer(pull, {
        method: squash ? "squash" : "merge",
        message: body[squash ? "squash_commit_message" : "merge_commit_message"],
      });
    });
  return {
    "GET /merge_requests": () => {
      if (query.order_by !== "updated_at") return undefined;
      const pulls = team.pulls().sort((a, b) => b.updated - a.updated);
      return paged(pulls.map(({ number, updated }) => ({ iid: number, updated_at: time(updated) })));
    },
    "GET /merge_requests/*": onPull(team, (pull) => ({ body: show(pull) })),
    "GET /merge_requests/*/versions": onPull(team, (pull) =>
      paged(pull.heads.toReversed().map(({ sha, at }) => ({ head_commit_sha: sha, created_at: time(at) }))),
    ),
    "PUT /merge_requests/*/merge": merging(refuse(405, "405 Method Not Allowed"), (pull, order) => ({
      body: show(team.merge(pull.number, order)),
    })),
    "POST /merge_trains/merge_requests/*": merging(refuse(400, "Failed to merge"), (pull, order) => {
      pull.queued = order;
      return { status: 201, body: [{ id: pull.number, status: "idle" }] };
    }),
    "GET /merge_trains/merge_requests/*": onPull(team, (pull) =>
      pull.queued
        ? { body: { id: pull.number, status: "fresh" } }
        : refuse(404, "404 Merge Train Merge Request Not Found"),
    ),
  };
}

/** With `server.lacks` listing "approved_at", approvals have no time, as on an older GitLab. */
function noteRoutes({ query, body }, server, paged, user) {
  const { team } = server;
  const note = ({ id, author, at, text }, more) => ({
    id,
    author: user(author),
    created_at: time(at),
    body: text,
    system: false,
    ...more,
  });
  function discussions(pull) {
    const remarks = pull.remarks.filter((remark) => !remark.pending);
    const threads = remarks
      .filter((first) => !first.answers)
      .map((first) => {
        const position = { new_path: first.path, old_path: first.path, new_line: first.line, old_line: null };
        const more = first.path
          ? { type: "DiffNote", position, resolvable: true, resolved: first.resolved ?? false }
          : {};
        return [first, ...remarks.filter((remark) => remark.answers === first.id)].map((remark) => note(remark, more));
      });
    const others = pull.reviews
      .filter((review) => !review.pending)
      .flatMap((review) => [
        review.text && note(review, { id: review.summaryId }),
        review.decision !== "commented" && note(review, { system: true, body: DECISION_NOTES[review.decision] }),
        review.dismissed &&
          review.decision === "approved" &&
          note(review.dismissed, { system: true, body: "unapproved this merge request" }),
      ]);
    return [...threads, ...others.filter(Boolean).map((only) => [only])].sort(([a], [b]) => a.id - b.id);
  }
  return {
    "GET /merge_requests/*/discussions": onPull(team, (pull) => paged(discussions(pull).map((notes) => ({ notes })))),
    "GET /merge_requests/*/notes": onPull(team, (pull) =>
      paged(
        discussions(pull)
          .flat()
          .sort((a, b) => (query.sort === "asc" ? a.id - b.id : b.id - a.id)),
      ),
    ),
    "POST /merge_requests/*/notes": onPull(team, (pull) => {
      if (/^\/close\b/m.test(body.body)) team.close(pull.number);
      return { status: 201, body: note(team.say(pull.number, "self", body.body)) };
    }),
    "GET /merge_requests/*/approvals": onPull(team, (pull) => {
      const show = ({ author, at }) => ({
        user: user(author),
        approved_at: server.lacks?.includes("approved_at") ? undefined : time(at),
      });
      return {
        body: {
          approved_by: team
            .decisions(pull)
            .filter(({ decision }) => decision === "approved")
            .map(show),
        },
      };
    }),
    "GET /merge_requests/*/reviewers": onPull(team, (pull) => {
      const states = new Map();
      for (const { author, decision, dismissed, pending } of pull.reviews) {
        const state = pending ? "review_started" : REVIEWER_STATES[decision];
        if (states.get(author) === "approved" && decision === "commented") continue;
        states.set(author, dismissed ? (decision === "approved" ? "unapproved" : "unreviewed") : state);
      }
      return paged([...states].map(([author, state]) => ({ user: user(author), state })));
    }),
  };
}

/**
 * A commit's results make one pipeline. A result's `pipeline` replaces fields of it, and with an `id` makes another.
 * A result with `child`, the id of a pipeline, is a trigger job. One with no `name` stands for a pipeline without jobs.
 */
function pipelineRoutes({ query }, server, paged) {
  const { team } = server;
  const { results } = team;
  const idOf = (result) => result.pipeline?.id ?? results.find(({ commit }) => commit === result.commit).id;
  const show = (result) => ({
    id: result.id,
    name: result.name,
    status: STATES[result.state],
    allow_failure: false,
    ...result.fields,
  });
  const latestIn = (id) => [
    ...new Map(
      results.filter((each) => each.name && idOf(each) === Number(id)).map((each) => [each.name, each]),
    ).values(),
  ];
  function pipeline(id) {
    const own = results.filter((result) => idOf(result) === id);
    const counted = latestIn(id)
      .map(show)
      .filter((job) => !job.allow_failure);
    return {
      id,
      project_id: 1,
      sha: own[0].commit,
      ref: server.pulls.find((pull) => pull.sha === own[0].commit)?.head ?? "main",
      source: "push",
      status:
        ["running", "manual", "failed", "canceled"].find((each) => counted.some(({ status }) => status === each)) ??
        "success",
      updated_at: time(own.at(-1).at),
      web_url: `${server.url}/${REPO}/-/pipelines/${id}`,
      ...Object.assign({}, ...own.map((result) => result.pipeline)),
    };
  }
  const pipelines = (holds) => {
    const listed = results.filter((result) => result.pipeline?.source !== "parent_pipeline" && holds(result));
    return paged([...new Set(listed.map(idOf))].sort((a, b) => b - a).map(pipeline));
  };
  const jobs = (holds) => (id) => {
    const showJob = (job) => ({
      failure_reason: job.state === "failed" ? "script_failure" : undefined,
      web_url: `${server.url}/${REPO}/-/jobs/${job.id}`,
      downstream_pipeline: job.child && pipeline(job.child),
      ...show(job),
    });
    return paged(
      latestIn(id)
        .filter(holds)
        .map(showJob)
        .filter(({ status }) => status === (query["scope[]"] ?? status)),
    );
  };
  return {
    "GET /pipelines": () => pipelines(({ commit }) => commit === query.sha),
    "GET /pipelines/*": (id) => ({ body: { yaml_errors: null, ...pipeline(Number(id)) } }),
    "GET /merge_requests/*/pipelines": onPull(team, ({ number, heads }) =>
      pipelines(
        (result) => heads.some(({ sha }) => sha === result.commit) || result.pipeline?.ref?.includes(`/${number}/`),
      ),
    ),
    "GET /pipelines/*/jobs": jobs((result) => result.isJob && !result.child),
    "GET /pipelines/*/bridges": jobs((result) => result.child),
    "GET /repository/commits/*": (sha) => ({
      body: { id: sha, parent_ids: team.git(["show", "-s", "--format=%P", sha]).split(" ") },
    }),
    "GET /repository/commits/*/statuses": () =>
      paged(
        latestIn(query.pipeline_id).map((result) => ({
          pipeline_id: idOf(result),
          description: result.description ?? null,
          target_url: result.url ?? null,
          ...show(result),
        })),
      ),
    "GET /jobs/*/trace": (id) => {
      const { log = "" } = results.find((result) => result.id === Number(id));
      const line = (text, mark = " ") => `2026-01-01T00:00:00.000000Z 01O${mark}${text}\n`;
      const section = (end) => line(`section_${end}:1767225600:step_script\r\u001b[0K`);
      const lines = log.split("\n").map((text, index) => line(text, index === 0 ? "+" : " "));
      return { body: log && `${section("start")}${lines.join("")}${section("end")}` };
    },
  };
}
