import { startGithub } from "../support/github-server.ts";
import { startGitlab } from "../support/gitlab-server.ts";
import { connected } from "../trackers/connected.ts";

/** A scripted GitHub or GitLab, with its adapter. */
export async function scripted(kind) {
  const server = await { github: startGithub, gitlab: startGitlab }[kind]();
  const { forge } = await connected(server);
  return { server, team: server.team, forge, requests: forge.requests };
}

/** The same with one open request. `states` gives each check on its head by name. */
export async function withRequest(kind, options) {
  const world = await scripted(kind);
  const { number, head, path } = world.team.open(options);
  const checks = () => world.requests.checks(head, number);
  const states = async () => Object.fromEntries((await checks()).map(({ name, state }) => [name, state]));
  const merge = (method = "squash", base = "main") => world.requests.merge(number, { head, base, method });
  return { ...world, number, head, path, checks, states, merge };
}
