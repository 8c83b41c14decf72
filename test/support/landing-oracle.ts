// Judges a simulation from the forge, git and the agent's prompts. It knows nothing of how Rostrum decides.
import { BOT, CHECKS } from "./landing-world.ts";

const causesIn = (text) => text.match(/CAUSE-[a-z]+-[0-9a-f]+/g) ?? [];

/** What must hold at any moment. Gives a sentence for each time that it does not. */
export function brokenPromises(world) {
  return [
    ...world.merges.flatMap((merge) => [...untested(world, merge), ...unapproved(world, merge)]),
    ...world.prompts().flatMap((prompt) => wrongPrompt(world, prompt)),
    ...world.team.pulls().flatMap((pull) => repeatedReplies(world, pull)),
  ];
}

function untested({ team, where, read }, { name, head, commit, checks, reviews }) {
  const [tree, headTree] = team.git(["rev-parse", `${commit}^{tree}`, `${head}^{tree}`]).split("\n");
  const notGreen = Object.keys(CHECKS).filter((check) => checks[check] !== "passed");
  return [
    ...(tree === headTree ? [] : [`${name} was merged as a result that no check ran on`]),
    ...notGreen.map((check) => `${name} was merged while ${check} was ${checks[check] ?? "yet to start"}`),
    ...(where.trace("verified").includes(tree) ? [] : [`${name} was merged as a result that was not verified`]),
    ...unanswered(reviews, read(head, name)).map((cause) => `${name} was merged without an answer to ${cause}`),
  ];
}

function unapproved({ team, merge: mode, accepted }, { name, head, base, reviews, time }) {
  /** The lines that a commit adds to the base and takes from it, which a clean merge of the base leaves as they are. */
  const workOf = (commit) =>
    team
      .git(["diff", "--unified=0", "--diff-filter=d", "--no-renames", `${base}...${commit}`])
      .split("\n")
      .filter((line) => /^[-+]/.test(line))
      .join("\n");
  const isThisWork = (commit) => workOf(commit) === workOf(head);
  if (accepted.some((each) => each.name === name && each.time <= time && isThisWork(each.commit))) return [];
  const lastOf = (author) => reviews.findLast((each) => each.author === author && each.decision !== "commented");
  const says = (author, decision) => lastOf(author)?.decision === decision && isThisWork(lastOf(author).commit);
  const { teammate } = team.logins;
  if ([teammate, BOT].some((author) => says(author, "changes_requested")))
    return [`${name} was merged against a request for changes`];
  return mode === "green" || says(teammate, "approved") ? [] : [`${name} was merged without an approval of that work`];
}

function wrongPrompt({ read }, { name, pushed, text }) {
  const causes = causesIn(text);
  const answered = pushed ? causesIn(read(pushed, name)) : [];
  const twice = causes.filter((cause, index) => answered.includes(cause) || causes.indexOf(cause) < index);
  return [
    ...twice.map((cause) => `${name} was given ${cause} twice`),
    ...(text.includes("UNTRUSTED") ? [`${name} was given a stranger's words`] : []),
    // Only the base ever breaks this check.
    ...(text.includes("CAUSE-lint") ? [`${name} was given a failure of the base`] : []),
    ...(text.includes("\u001b") ? [`${name} was given colour codes`] : []),
  ];
}

function repliesOn({ team }, pull) {
  return pull.remarks.filter(({ author }) => author === team.logins.self);
}

/** Each reply needs a review of its own that came before it. */
function repeatedReplies(world, pull) {
  const asking = pull.reviews.filter(({ causes }) => causes.length > 0);
  const replies = repliesOn(world, pull);
  const isSpare = (reply, index) =>
    asking.filter(({ at }) => at < reply.at).length <= index ||
    replies.findIndex(({ text }) => text === reply.text) < index;
  return replies.some(isSpare) ? [`${world.nameOf(pull)} has a reply too many`] : [];
}

function unanswered(reviews, notes) {
  return reviews.flatMap(({ causes }) => causes).filter((cause) => !causesIn(notes).includes(cause));
}

/** What is still owed to an issue, given its row of `rostrum status`. Once people have done their part, nothing may be. */
export function owed(world, name, row) {
  const pull = world.team.pulls().findLast((each) => world.nameOf(each) === name);
  if (pull === undefined) return [`${name} has no pull request`];
  const known = row?.landing?.state;
  if (known !== pull.state) return [`${name} is ${pull.state}, and Rostrum says ${known}`];
  if (pull.state !== "open") return [];
  if (row.standing === "parked") return /max_rounds/.test(row.detail) ? [] : [`${name} is parked: ${row.detail}`];
  if (name !== world.neglected) return [`${name} is not merged`];

  const lastAsked = pull.reviews.findLast(({ causes }) => causes.length > 0);
  const isReplied = !lastAsked || repliesOn(world, pull).some(({ at }) => at > lastAsked.at);
  const unit = world.checksOn(pull.sha).find((check) => check.name === "unit");
  return [
    ...unanswered(pull.reviews, world.read(pull.sha, name)).map((cause) => `${name} has no answer to ${cause}`),
    ...(isReplied ? [] : [`${name} has no reply to its last review`]),
    ...(unit?.state === "failed" ? [`${name} is left with a failed check`] : []),
    ...(world.team.obstacle(pull) === "conflict" ? [`${name} is left with a conflict`] : []),
    ...(world.awaited.test(row.landing.waiting) ? [] : [`${name} says that it waits for: ${row.landing.waiting}`]),
  ];
}
