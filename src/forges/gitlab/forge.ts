import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import type { ApiClient, ApiRequest } from "../../http/client.ts";
import { ApiError } from "../../http/errors.ts";
import { optional, optionalText, requiredText } from "../../http/fields.ts";
import type { Connection } from "../../http/providers.ts";
import type { Env } from "../../process/environment.ts";
import type { Forge } from "../forge.ts";
import { type PullRequest, type PullRequestApi, propose } from "../pull-requests.ts";
import { remoteOf, trustedCloneUrl } from "../remote.ts";
import { RepositoryApi } from "../repository.ts";
import { escapeQuickActions, gitlabRequests } from "./requests.ts";

/** GitLab's API learns of a pushed branch in the background, which can take over half a minute. */
const BRANCH_WAITS_MS = [500, 1000, 2000, 4000, 8000, 15_000, 30_000];
/** Its refusals of a new merge request, and of a look at the branch, until then. */
const BRANCH_UNKNOWN = /"source_branch":\s*\[\s*"does not exist"|"404 Branch Not Found"/;

const id = optional(z.number());
const repositorySchema = z.object({ http_url_to_repo: requiredText });
const branchSchema = z.object({ commit: z.object({ id: requiredText }) });
const mergeRequestSchema = z.object({
  iid: z.int(),
  web_url: requiredText,
  state: requiredText,
  draft: z.boolean().catch(false),
  sha: optionalText,
  source_project_id: id,
  target_project_id: id,
});

export function gitlabRepository({ provider, token, client }: Connection<"gitlab">): RepositoryApi {
  const root = provider("api_url");
  const api = client({ name: "GitLab", root, login: { token: token(), header: "private-token", format: String } });
  const projectPath = provider("project_path");
  return new RepositoryApi(api, `/projects/${encodeURIComponent(projectPath)}`);
}

export function gitlabForge(connection: Connection<"gitlab">, env: Env): Forge {
  const repository = gitlabRepository(connection);
  const findUrl = async (): Promise<string> =>
    trustedCloneUrl((await repository.get("", repositorySchema)).http_url_to_repo, repository.url);
  return {
    repositoryUrl: repository.url,
    requests: gitlabRequests(repository),
    remote: remoteOf(findUrl, "oauth2", connection.token(), env),
    propose: (request, canceled) => propose(pullRequestApi(repository, canceled), request),
  };
}

function pullRequestApi(repository: RepositoryApi, canceled?: AbortSignal): PullRequestApi {
  const { api, path } = repository;
  const titled = (title: string, draft: boolean): string => (draft ? `Draft: ${title}` : title);
  return {
    defaultBranch: () => repository.defaultBranch(),
    async listFrom(source_branch) {
      const query = { source_branch, state: "all" };
      return (await repository.all("/merge_requests", mergeRequestSchema, { query })).flatMap(toPullRequest);
    },
    async tip(branch) {
      const request = { path: `${path}/repository/branches/${encodeURIComponent(branch)}` };
      return (await callAfterPush(api, request, branchSchema, canceled)).commit.id;
    },
    async open({ head, base, title, body, draft }) {
      const fields = {
        source_branch: head,
        target_branch: base,
        title: titled(title, draft),
        description: escapeQuickActions(body),
      };
      const request = { method: "POST", path: `${path}/merge_requests`, body: fields };
      return (await callAfterPush(api, request, z.object({ web_url: requiredText }), canceled)).web_url;
    },
    update: ({ number, state, draft }, { title, body }) =>
      repository.write("PUT", `/merge_requests/${number}`, {
        title: titled(title, draft),
        description: escapeQuickActions(body),
        ...(state === "closed" ? { state_event: "reopen" } : {}),
      }),
  };
}

/** Repeats a request about a branch that was just pushed, while GitLab says that there is no such branch. */
async function callAfterPush<T>(
  api: ApiClient,
  request: ApiRequest,
  schema: z.ZodType<T>,
  canceled?: AbortSignal,
): Promise<T> {
  for (let tries = 0; ; tries++) {
    const reply = await api.send(request);
    if (reply.status < 400 || !BRANCH_UNKNOWN.test(reply.text)) return api.read(request, reply, schema);
    const wait = BRANCH_WAITS_MS[tries];
    if (wait === undefined || canceled?.aborted) {
      const message = `GitLab does not yet see the branch that was pushed: ${api.quote(reply.text)}`;
      throw new ApiError("tracker_status", message, { status: reply.status, retryable: true });
    }
    await sleep(wait, undefined, { signal: canceled }).catch(() => {});
  }
}

function toPullRequest(record: z.infer<typeof mergeRequestSchema>): PullRequest[] {
  if (record.source_project_id !== record.target_project_id) return [];
  const state = record.state === "closed" || record.state === "merged" ? record.state : "open";
  return [{ number: record.iid, url: record.web_url, state, draft: record.draft, tip: record.sha }];
}
