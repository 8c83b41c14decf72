import * as z from "zod";
import { type ApiClient, type ApiRequest, bodyOf, isSuccess } from "../http/client.ts";
import { ApiError } from "../http/errors.ts";
import { describeZodError, optional, optionalText, requiredText } from "../http/fields.ts";
import { messageOf } from "../model/error.ts";
import type { JsonObject } from "../model/json.ts";
import { type Tool, toolFailure } from "../model/tool.ts";

const graphqlError = z.object({
  message: z.string().catch("no message"),
  extensions: optional(z.object({ code: optionalText, type: optionalText, userPresentableMessage: optionalText })),
});
const envelope = z.object({ data: z.unknown().optional(), errors: z.array(graphqlError).nullish() });

/** Any error fails the call, even beside data: a partial list would look like a shorter one. */
export async function graphql<T>(
  api: ApiClient,
  query: string,
  variables: JsonObject,
  schema: z.ZodType<T>,
): Promise<T> {
  const request = requestFor(query, variables);
  const reply = await api.send(request);
  // Linear explains a 400 in the same way as an error inside a 200.
  const explained = reply.status === 400 ? envelope.safeParse(bodyOf(reply)).data : undefined;
  const { data, errors } = explained?.errors?.length ? explained : api.read(request, reply, envelope);
  if (errors?.[0] !== undefined) throw failure(api, errors[0]);
  return api.parse(data, schema);
}

function failure(api: ApiClient, { message, extensions }: z.infer<typeof graphqlError>): ApiError {
  const said = `Linear refused the request: ${api.quote(`${message} ${extensions?.userPresentableMessage ?? ""}`)}`;
  const kind = extensions?.type ?? extensions?.code ?? "";
  if (/authentication|forbidden/i.test(kind)) {
    return new ApiError("tracker_auth", `${said}; check the token and what it may do`);
  }
  return new ApiError("tracker_response", said, { retryable: /internal|network|timeout/i.test(kind) });
}

function requestFor(query: string, variables: JsonObject): ApiRequest {
  return { method: "POST", path: "", body: { query, variables } };
}

const toolInput = z.object({ query: requiredText, variables: z.record(z.string(), z.json()).nullish() });

export function graphqlTool(api: ApiClient): Tool {
  return {
    name: "linear_graphql",
    description: "Run one GraphQL query or mutation against Linear, with the operator's access.",
    inputSchema: {
      type: "object",
      additionalProperties: false,
      required: ["query"],
      properties: { query: { type: "string" }, variables: { type: ["object", "null"] } },
    },
    async call(input) {
      const parsed = toolInput.safeParse(typeof input === "string" ? { query: input } : input);
      if (!parsed.success) return toolFailure(describeZodError(parsed.error));
      try {
        const request = requestFor(parsed.data.query, parsed.data.variables ?? {});
        const reply = await api.send(request);
        const output = api.redactedBody(reply);
        if (envelope.safeParse(output).data?.errors?.length) return { success: false, output };
        if (!isSuccess(reply)) return toolFailure(api.statusError(request, reply).message);
        api.parse(output, envelope);
        return { success: true, output };
      } catch (error) {
        return toolFailure(messageOf(error));
      }
    },
  };
}

export const ISSUES = `query RostrumIssues($filter: IssueFilter!, $first: Int!, $after: String, $labels: Int!, $relations: Int!) {
  issues(filter: $filter, first: $first, after: $after) {
    nodes {
      id identifier number title description priority branchName url createdAt updatedAt
      state { name }
      assignee { id }
      creator { email }
      labels(first: $labels) { nodes { name } }
      inverseRelations(first: $relations) { nodes { type issue { id identifier state { name } } } }
    }
    pageInfo { hasNextPage endCursor }
  }
}`;

/** How many issues a page holds, and how many labels and relations it holds of each. */
export interface PageSizes {
  readonly issues: number;
  readonly labels: number;
  readonly relations: number;
}

/**
 * Linear refuses a query of over 10,000 points. In `ISSUES` an issue costs up to 8.5, plus 1.1 for each label and 3.4
 * for each relation that is asked for. So lists ask for many issues with few labels and relations each,
 * and an issue that reaches either limit is read again with the larger `RETRY_SIZES`.
 */
export const LIST_SIZES: PageSizes = { issues: 250, labels: 12, relations: 5 };
export const RETRY_SIZES: readonly PageSizes[] = [
  { issues: 95, labels: 25, relations: 20 },
  { issues: 8, labels: 250, relations: 250 },
];

export const VIEWER = "query RostrumViewer { viewer { id } }";

export const PROJECT = `query RostrumProject($filter: ProjectFilter!) {
  projects(filter: $filter, first: 1) { nodes { id } }
}`;

export const STATES = `query RostrumStates($id: String!) {
  issue(id: $id) { state { id } team { states(first: 250) { nodes { id name } } } }
}`;

export const MOVE = `mutation RostrumMove($id: String!, $stateId: String!) {
  result: issueUpdate(id: $id, input: { stateId: $stateId }) { success }
}`;

export const COMMENT = `mutation RostrumComment($id: String!, $body: String!) {
  result: commentCreate(input: { issueId: $id, body: $body }) { success }
}`;

export const COMMENTS = `query RostrumComments($id: String!, $after: String) {
  viewer { email }
  issue(id: $id) {
    comments(first: 50, after: $after) {
      nodes {
        id body quotedText createdAt
        user { email app guest active }
        botActor { type }
        externalUser { id }
        externalThread { type }
        syncedWith { id }
        parent { externalThread { type } }
      }
      pageInfo { hasNextPage endCursor }
    }
  }
}`;
