// What people and CI do on a scripted forge, in no forge's own shapes. `github-requests.ts` and `gitlab-requests.ts`
// show it as their APIs do. Pushes and merges are real, in the server's repository.
import { execFileSync } from "node:child_process";
import { GIT_ENV } from "./forge-server.ts";

/**
 * The driver of `test/forges/requests-contract.ts`, without `requests`. A test may also change:
 * - `rules`: `approvals`, `queue`, `mayMerge`, and `undecided` while the forge works out whether it can merge;
 * - `results`: what `check` and `job` added. A result's `fields` replace those that the forge would show.
 */
export function forgeTeam(server, logins) {
  let [lastId, lastTime] = [5000, 0];
  const nextId = () => ++lastId;
  /** No two things happen at the same time. */
  function now() {
    lastTime = Math.max(lastTime + 1, Date.now());
    return lastTime;
  }
  const git = (args, input = "") =>
    execFileSync("git", args, { cwd: server.gitDir(), env: GIT_ENV, input, stdio: "pipe" }).toString().trim();

  function addFile(branch, parent, path) {
    const blob = git(["hash-object", "-w", "--stdin"], "one\ntwo\nthree\n");
    const tree = git(["mktree"], `${git(["ls-tree", parent])}\n100644 blob ${blob}\t${path}\n`.trimStart());
    const commit = git(["commit-tree", "-p", parent, "-m", `Add ${path}`, tree]);
    git(["update-ref", `refs/heads/${branch}`, commit]);
    return commit;
  }

  /** Notices what was pushed or changed since the last look. */
  function current(pull) {
    if (!pull) return undefined;
    if (!pull.heads) Object.assign(pull, { heads: [], reviews: [], remarks: [] });
    const sha = pull.mergedTip ?? (server.tip(pull.head) || pull.sha);
    if (sha !== pull.sha) {
      pull.heads.push({ sha, at: now() });
      Object.assign(pull, { sha, queued: null });
    }
    const shown = JSON.stringify([sha, pull.state, pull.title, pull.body, pull.base]);
    return shown === pull.shown ? pull : Object.assign(pull, { shown, updated: now() });
  }
  const pullAt = (number) => current(server.pulls[number - 1000]);

  function write(pull, list, who, fields) {
    const written = { id: nextId(), author: logins[who] ?? who, at: now(), ...fields };
    list.push(written);
    if (!fields.pending && written.at - pull.updated > team.unrecordedMs) pull.updated = written.at;
    return written;
  }
  const threadAt = (number, { path, line }) =>
    pullAt(number).remarks.findLast((each) => each.path === path && each.line === line && !each.answers);

  function mergedTree(pull) {
    try {
      return git(["merge-tree", "--write-tree", server.tip(pull.base), pull.sha]);
    } catch (error) {
      if (error.status !== 1) throw error;
    }
  }

  const team = {
    logins,
    rules: { approvals: 0, queue: false, mayMerge: true, undecided: false },
    results: [],
    /** For how long after a change a comment does not count as another. */
    unrecordedMs: 0,
    git,
    nextId,
    pullAt,
    pulls: () => server.pulls.map(current),
    mayPush: (login) => login === logins.self || login === logins.teammate,
    tip: (branch) => server.tip(branch),
    open({ draft = false, title = "A change" } = {}) {
      const [branch, path] = [`change-${nextId()}`, `file-${nextId()}.txt`];
      const head = addFile(branch, server.tip("main"), path);
      const fields = { head: branch, base: "main", title: draft ? `Draft: ${title}` : title, body: "", draft };
      return { number: current(server.openPull(fields)).number, head, path };
    },
    push(number) {
      const { head, sha } = pullAt(number);
      addFile(head, sha, `file-${nextId()}.txt`);
      return pullAt(number).sha;
    },
    check(commit, result) {
      team.results.push({ id: nextId(), at: now(), commit, ...result });
      return team.results.at(-1);
    },
    job(number, { name = "unit", commit = pullAt(number).sha, ...result }) {
      return Object.assign(team.check(commit, { name, isJob: true, ...result }), { head: commit });
    },
    review(number, who, { decision, text = "", comments = [], pending = false }) {
      const pull = pullAt(number);
      const id = nextId();
      for (const comment of comments) write(pull, pull.remarks, who, { ...comment, review: id, pending });
      const summaryId = nextId();
      return write(pull, pull.reviews, who, { review: id, summaryId, decision, text, commit: pull.sha, pending });
    },
    reply: (number, who, comment) =>
      team.review(number, who, {
        decision: "commented",
        comments: [{ ...comment, answers: threadAt(number, comment).id }],
      }),
    resolve: (number, place) => Object.assign(threadAt(number, place), { resolved: true }),
    draftReview: (number, who, review) => team.review(number, who, { ...review, decision: "commented", pending: true }),
    dismiss(number, who) {
      const pull = pullAt(number);
      const review = pull.reviews.findLast((each) => each.author === logins[who] && each.decision !== "commented");
      review.dismissed = write(pull, [], who, {});
    },
    say: (number, who, text) => write(pullAt(number), pullAt(number).remarks, who, { text }),
    close: (number) => current(Object.assign(pullAt(number), { state: "closed" })),
    shown: (number) => ({ title: pullAt(number).title, body: pullAt(number).body }),
    protect: () => Object.assign(team.rules, { approvals: 1 }),
    useQueue: () => Object.assign(team.rules, { queue: true }),

    /** Each person's last decision, unless it was dismissed. */
    decisions(pull) {
      const decided = pull.reviews.filter((review) => review.decision !== "commented");
      return [...new Map(decided.map((review) => [review.author, review])).values()].filter((each) => !each.dismissed);
    },
    /** What keeps a request from being merged, if anything. */
    obstacle(pull) {
      const approvals = team
        .decisions(pull)
        .filter((each) => each.decision === "approved" && team.mayPush(each.author));
      if (pull.state !== "open") return "closed";
      if (team.rules.undecided) return "undecided";
      if (pull.draft || pull.title.startsWith("Draft:")) return "draft";
      if (approvals.length < team.rules.approvals) return "approval";
      const tips = `${server.tip(pull.base)} ${pull.sha}`;
      if (pull.tried?.tips !== tips) pull.tried = { tips, clean: mergedTree(pull) !== undefined };
      return pull.tried.clean ? undefined : "conflict";
    },
    /** A rebase is made as a squash is, in one commit. For a queued request, call it with `pull.queued`. */
    merge(number, { method, message = pullAt(number).title }) {
      const pull = pullAt(number);
      const parents = [server.tip(pull.base), ...(method === "merge" ? [pull.sha] : [])].flatMap((sha) => ["-p", sha]);
      const mergeCommit = git(["commit-tree", ...parents, "-m", message, mergedTree(pull)]);
      git(["update-ref", `refs/heads/${pull.base}`, mergeCommit]);
      return current(Object.assign(server.merge(pull), { mergeCommit, method, queued: null }));
    },
  };
  return team;
}
