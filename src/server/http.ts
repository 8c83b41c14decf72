import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { HttpBindings } from "@hono/node-server";
import type { Context, Hono } from "hono";
import * as z from "zod";
import { codeOf, messageOf, RostrumError } from "../model/error.ts";
import { formatBytes, LIMITS } from "../model/limits.ts";
import { readStreamUpTo } from "../process/input.ts";

export type App = Hono<{ Bindings: HttpBindings }>;
export type RequestContext = Context<{ Bindings: HttpBindings }>;
type Handler = (context: RequestContext) => Response | Promise<Response>;

/** Room for the longest issue body, however JSON escapes it. */
const REQUEST_BYTES = 8 * LIMITS.issueBodyBytes;

const STATUSES: Readonly<Record<string, number>> = {
  bad_request: 400,
  usage: 400,
  invalid_issue: 400,
  unauthorized: 401,
  forbidden_host: 403,
  forbidden_origin: 403,
  bad_signature: 403,
  not_found: 404,
  issue_not_found: 404,
  method_not_allowed: 405,
  not_steerable: 409,
  not_local: 409,
  stale: 409,
  too_large: 413,
  too_many_streams: 503,
  too_many_deliveries: 503,
  page_missing: 503,
  store_busy: 503,
};

/** Any error, as the JSON that Symphony specifies. */
export function errorResponse(error: unknown, headers: Record<string, string> = {}): Response {
  const code = (error instanceof RostrumError && codeOf(error)) || "internal_error";
  const status = STATUSES[code] ?? 500;
  const challenge = status === 401 ? { "WWW-Authenticate": "Bearer" } : undefined;
  return Response.json(
    { error: { code, message: messageOf(error) } },
    { status, headers: { ...headers, ...challenge } },
  );
}

/** A method of a path. One that was not added before it gets 405 here, rather than falling through to a route for issues. */
export function route(app: App, method: "GET" | "POST", path: string, handler: Handler): void {
  app.on(method, path, handler);
  app.all(path, () => {
    const methods = app.routes.flatMap((each) => (each.path === path && each.method !== "ALL" ? each.method : []));
    const error = new RostrumError("method_not_allowed", `this route takes only ${methods.join(" and ")}`);
    return errorResponse(error, { Allow: methods.join(", ").replace("GET", "GET, HEAD") });
  });
}

export function parseInput<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const messages = result.error.issues.map(({ path, message }) => [...path, message].join(": "));
  throw new RostrumError("bad_request", messages.join("; "));
}

/** A whole number in a query or a header. */
export function wholeNumber(least: number, most: number = Number.MAX_SAFE_INTEGER): z.ZodType<number, string> {
  return z.string().regex(/^\d+$/, "must be a whole number").transform(Number).pipe(z.number().min(least).max(most));
}

export function tooLarge(limitBytes: number): RostrumError {
  return new RostrumError("too_large", `the request is past the limit of ${formatBytes(limitBytes)}`);
}

/** The request's body, exactly as it was sent. */
export async function bytesOf({ env }: RequestContext, limitBytes: number): Promise<Buffer> {
  const bytes = await readStreamUpTo(env.incoming.iterator({ destroyOnReturn: false }), limitBytes);
  if (!bytes) throw tooLarge(limitBytes);
  return bytes;
}

/** The request's JSON. No body at all is `{}`. */
export async function bodyOf(context: RequestContext): Promise<unknown> {
  const bytes = await bytesOf(context, REQUEST_BYTES);
  try {
    return JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes).trim() || "{}");
  } catch (error) {
    throw new RostrumError("bad_request", `the body is not JSON in UTF-8: ${messageOf(error)}`);
  }
}

export const DENY_ALL_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/** The dashboard. It is one file, so the token in its address covers all of it, and no other script can run in it. */
export async function pageResponse(): Promise<Response> {
  const html = await readFile(new URL("web/index.html", import.meta.url), "utf8").catch((cause: unknown) => {
    throw new RostrumError("page_missing", "the dashboard has not been built; run `npm run build`", { cause });
  });
  const inline = (tag: string): string => {
    const text = new RegExp(`<${tag}[^>]*>(.*?)</${tag}>`, "s").exec(html)?.[1] ?? "";
    return `${tag}-src 'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  };
  const policy = [
    DENY_ALL_POLICY,
    inline("script"),
    inline("style"),
    "connect-src 'self'",
    "img-src data:",
    "require-trusted-types-for 'script'",
  ];
  return new Response(html, {
    headers: { "Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": policy.join("; ") },
  });
}
