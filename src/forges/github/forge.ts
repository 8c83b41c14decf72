import * as z from "zod";
import { optional, optionalText, requiredText, type Service } from "../../http/client.ts";
import { hasStatus } from "../../http/errors.ts";
import type { Connection } from "../../http/providers.ts";
import type { Token } from "../../http/token.ts";
import type { Env } from "../../process/environment.ts";
import type { Forge } from "../forge.ts";
import { type PullRequest, type PullRequestApi, propose } from "../pull-requests.ts";
import { PAGE_SIZE, RepositoryApi, remoteOf, trustedCloneUrl } from "../repository.ts";
import { GithubGraphql, graphqlUrl, RATE_LIMITED } from "./graphql.ts";
import { githubRequests } from "./requests.ts";

const repositorySchema = z.object({ clone_url: requiredText, default_branch: requiredText });
const branchSchema = z.object({ commit: z.object({ sha: requiredText }) });

const repositoryId = optional(z.object({ id: optional(z.number()), full_name: requiredText }));

const pullRecord = z.object({
  number: z.int(),
  html_url: requiredText,
  state: z.enum(["open", "closed"]),
  draft: z.boolean().catch(false),
  merged_at: optionalText,
  head: z.object({ label: optionalText, sha: optionalText, repo: repositoryId }),
  base: z.object({ repo: repositoryId }),
});

/** Gitea gives pull requests in the same form. */
export const pullsSchema: z.ZodType<(PullRequest & { readonly label: string | null; readonly forked: boolean })[]> =
  z.array(
    pullRecord.transform(({ number, html_url, state, draft, merged_at, head, base }) => ({
      number,
      url: html_url,
      state: merged_at === null ? state : ("merged" as const),
      draft,
      tip: head.sha,
      label: head.label,
      forked: head.repo?.id !== base.repo?.id,
    })),
  );

export const openedSchema = z.object({ html_url: requiredText }).transform((pull) => pull.html_url);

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
    defaultBranch: async () => (await repository.get("", repositorySchema)).default_branch,
    listFrom(branch) {
      const query = { head: `${repo.split("/")[0]}:${branch}`, state: "all", per_page: PAGE_SIZE };
      return repository.list("/pulls", query, (page) =>
        repository.api.parse(page, pullsSchema).filter((pull) => !pull.forked),
      );
    },
    tip: async (branch) => (await repository.get(`/branches/${encodeURIComponent(branch)}`, branchSchema)).commit.sha,
    open: (pull) => repository.create("/pulls", { ...pull }, openedSchema),
    update: ({ number }, text) => repository.write("PATCH", `/pulls/${number}`, { ...text, state: "open" }),
    // Such as when its branch was recreated or force-pushed since it was closed, or its base was deleted.
    refusesReopening: (error) => hasStatus(error, 422),
  };
}
