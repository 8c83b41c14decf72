import * as z from "zod";
import { type ApiClient, isSuccess } from "../http/client.ts";
import { describeZodError } from "../http/fields.ts";
import { messageOf } from "../model/error.ts";
import { type Tool, toolFailure } from "../model/tool.ts";

export interface RestTool {
  readonly name: string;
  /** A path that shows an agent where the project is. */
  readonly example: string;
  /** Symphony's GitHub tool calls the query `params`, and its others `query`. Either is accepted. */
  readonly queryKey: "params" | "query";
  /** What every path starts with, where that is not part of the service's root. */
  readonly prefix?: string;
}

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"] as const;
const scalar = z.union([z.string(), z.number(), z.boolean()]);
const query = z.record(z.string(), z.union([scalar, z.array(scalar)])).nullish();

const inputSchema = z.strictObject({
  method: z.string().trim().toUpperCase().pipe(z.enum(METHODS)),
  path: z
    .string()
    .trim()
    .regex(/^\/(?!\/)[^\p{Cc}\\]*$/u, "must be a path that starts with one `/`, not an address"),
  params: query,
  query,
  body: z.json().optional(),
});

/** Lets an agent call a REST API with a token that it never sees. */
export function restTool(api: ApiClient, { name, example, queryKey, prefix = "" }: RestTool): Tool {
  return {
    name,
    description: `Call ${api.name}'s REST API with the operator's access. The result has the reply's status and body.`,
    inputSchema: {
      type: "object",
      additionalProperties: false,
      required: ["method", "path"],
      properties: {
        method: { type: "string", enum: METHODS },
        path: { type: "string", description: `A path such as ${prefix}${example}.` },
        [queryKey]: { type: ["object", "null"], description: "Query parameters.", additionalProperties: true },
        body: { description: "A JSON body." },
      },
    },
    async call(input) {
      const parsed = inputSchema.safeParse(input);
      if (!parsed.success) return toolFailure(describeZodError(parsed.error));
      const { method, path, params, query, body } = parsed.data;
      if (!path.startsWith(`${prefix}/`)) return toolFailure(`\`path\`: must start with ${prefix}/`);
      try {
        const request = { method, path: path.slice(prefix.length), query: { ...params, ...query } };
        const reply = await api.send({ ...request, body: body ?? undefined });
        return { success: isSuccess(reply), output: { status: reply.status, body: api.redactedBody(reply) } };
      } catch (error) {
        return toolFailure(messageOf(error));
      }
    },
  };
}
