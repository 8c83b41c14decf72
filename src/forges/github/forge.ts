import * as z from "zod";
import type { Service } from "../../http/client.ts";
import { hasStatus } from "../../http/errors.ts";
import { requiredText } from "../../http/fields.ts";
import type { Connection } from "../../http/providers.ts";
import type { Token } from "../../http/token.ts";
import type { Env } from "../../process/environment.ts";
import type { Forge } from "../forge.ts";
import { listedPull, openedPull, reopening } from "../github-forms.ts";
import { type PullRequestApi, propose } from "../pull-requests.ts";
import { remoteOf, trustedCloneUrl } from "../remote.ts";
import { RepositoryApi } from "../repository.ts";
import { GithubGraphql, graphqlUrl, RATE_LIMITED } from "./graphql.ts";
import { githubRequests } from "./requests.ts";

const repositorySchema = z.object({ clone_url: requiredText });
const branchSchema = z.object({ commit: z.object({ sha: requiredText }) });

export function githubRepository({ provider, token, client }: Connection<"github">): RepositoryApi {
  return new RepositoryApi(client(service(provider("api_url"), token())), `/repos/${provider("repo")}`);
}

function service(root: string, token: Token): Omit<Service, "setting"> {
  const headers = {
    accept: "application/vnd.github+json",
    "x-github-api-version": "2022-11-28",
  };
  return {
    name: "GitHub",
    root,
    headers,
    login: { token, header: "authorization", format: (value) => `Bearer ${value}` },
  };
}

export function githubForge(connection: Connection<"github">, env: Env): Forge {
  const { provider, token, client } = connection;
  const repository = githubRepository(connection);
  const pulls = pullRequestApi(repository, provider("repo"));
  const findUrl = async (): Promise<string> =>
    trustedCloneUrl((await repository.get("", repositorySchema)).clone_url, repository.url);
  // GraphQL has a quota of its own, and so a client of its own.
  const graphql = client({ ...service(graphqlUrl(provider("api_url")), token()), throttled: RATE_LIMITED });
  return {
    repositoryUrl: repository.url,
    requests: githubRequests(repository, new GithubGraphql(graphql, provider("repo"))),
    remote: remoteOf(findUrl, "x-access-token", token(), env),
    propose: (request) => propose(pulls, request),
  };
}

function pullRequestApi(repository: RepositoryApi, repo: string): PullRequestApi {
  return {
    defaultBranch: () => repository.defaultBranch(),
    async listFrom(branch) {
      const query = { head: `${repo.split("/")[0]}:${branch}`, state: "all" };
      return (await repository.all("/pulls", listedPull, { query })).filter((pull) => !pull.forked);
    },
    tip: async (branch) => (await repository.get(`/branches/${encodeURIComponent(branch)}`, branchSchema)).commit.sha,
    open: (pull) => repository.create("/pulls", { ...pull }, openedPull),
    update: (pull, text) => repository.write("PATCH", `/pulls/${pull.number}`, { ...text, ...reopening(pull) }),
    // Such as when its branch was recreated or force-pushed since it was closed, or its base was deleted.
    refusesReopening: (error) => hasStatus(error, 422),
  };
}
