import * as z from "zod";
import { requiredText } from "../../http/fields.ts";
import type { Connection } from "../../http/providers.ts";
import type { Env } from "../../process/environment.ts";
import type { Forge } from "../forge.ts";
import { listedPull, openedPull, reopening } from "../github-forms.ts";
import { type PullRequest, type PullRequestApi, propose } from "../pull-requests.ts";
import { remembered } from "../remembered.ts";
import { remoteOf } from "../remote.ts";
import { RepositoryApi } from "../repository.ts";
import { FULL_PAGE } from "./checks.ts";
import { giteaRequests } from "./requests.ts";

const branchSchema = z.object({ commit: z.object({ id: requiredText }) });

export function giteaRepository(connection: Connection<"gitea">): RepositoryApi {
  const [token, repo] = [connection.token(), connection.provider("repo")];
  const root = `${siteUrl(connection)}/api/v1`;
  const api = connection.client({
    name: "Gitea",
    root,
    login: { token, header: "authorization", format: (value) => `token ${value}` },
  });
  return new RepositoryApi(api, `/repos/${repo}`, FULL_PAGE);
}

export function giteaForge(connection: Connection<"gitea">, env: Env): Forge {
  const repository = giteaRepository(connection);
  const home = `${siteUrl(connection)}/${connection.provider("repo")}`;
  const pages = connection.client({ name: "Gitea", root: home });
  const findUrl = (): Promise<string> => repository.defaultBranch().then(() => `${home}.git`);
  return {
    repositoryUrl: repository.url,
    requests: giteaRequests(repository, pages),
    remote: remoteOf(findUrl, "oauth2", connection.token(), env),
    propose: (request) => propose(pullRequestApi(repository, request.base), request),
  };
}

function siteUrl({ provider }: Connection<"gitea">): string {
  return provider("base_url").replace(/(\/api\/v1)?\/*$/, "");
}

/** `base` is null for the default branch. */
function pullRequestApi(repository: RepositoryApi, base: string | null): PullRequestApi {
  const titled = (title: string, draft: boolean): string => (draft ? `WIP: ${title}` : title);
  const defaultBranch = remembered(Infinity, () => repository.defaultBranch());

  /** Gitea cannot filter by branch. The newest come first, so the search stops at a number below `oldest`. */
  async function search(branch: string, state: "open" | "all", oldest = 0): Promise<PullRequest[]> {
    const pulls = await repository.all("/pulls", listedPull, {
      query: { state },
      until: ({ number }) => number < oldest,
    });
    return pulls.filter((pull) => pull.label === branch && !pull.forked);
  }

  return {
    defaultBranch,
    async listFrom(branch, issueNumber) {
      // Issues and pull requests share one sequence of numbers, and a pull request is newer than its issue.
      if (issueNumber !== null) return search(branch, "all", issueNumber);
      // This gives only one request between two branches, in any state, and not always the newest.
      const branches = [base ?? (await defaultBranch()), branch].map(encodeURIComponent).join("/");
      const known = await repository.lookUp(`/pulls/${branches}`, listedPull);
      if (known?.state === "open") return [known];
      // People may have given an open request another base.
      const open = await search(branch, "open");
      return open.length > 0 || known === undefined ? open : search(branch, "all", known.number);
    },
    tip: async (branch) => (await repository.get(`/branches/${encodeURIComponent(branch)}`, branchSchema)).commit.id,
    open: ({ draft, ...pull }) =>
      repository.create("/pulls", { ...pull, title: titled(pull.title, draft) }, openedPull),
    update: (pull, { title, body }) =>
      repository.write("PATCH", `/pulls/${pull.number}`, {
        title: titled(title, pull.draft),
        body,
        ...reopening(pull),
      }),
  };
}
