// A forge's webhook. A delivery only makes Rostrum ask the forge sooner, so one that is lost or replayed does no harm.

import { createHmac } from "node:crypto";
import type { HonoRequest } from "hono";
import { RostrumError } from "../model/error.ts";
import { isSameSecret } from "../model/fingerprint.ts";
import { LIMITS } from "../model/limits.ts";
import { bytesOf, type RequestContext, tooLarge } from "./http.ts";

/** Anybody can send a body, and it must be read before it can be judged, so all that are being read share a limit. */
const BYTES_AT_ONCE = 8 * LIMITS.webhookBytes;

/** The name of a commit, with SHA-1 or SHA-256. */
const COMMIT = /(?<![\da-f])[\da-f]{40}(?:[\da-f]{24})?(?![\da-f])/gi;

export class Webhook {
  readonly #secret: () => string | null;
  readonly #lookNow: (commits: ReadonlySet<string>) => void;
  #reservedBytes = 0;

  /** `secret` is asked for each delivery, since the workflow can change. */
  constructor(secret: () => string | null, lookNow: (commits: ReadonlySet<string>) => void) {
    this.#secret = secret;
    this.#lookNow = lookNow;
  }

  async receive(context: RequestContext): Promise<Response> {
    const { req } = context;
    const secret = this.#secret();
    if (secret === null) throw new RostrumError("not_found", "there is no such route");
    const size = Number(req.header("content-length") ?? LIMITS.webhookBytes);
    if (size > LIMITS.webhookBytes) throw tooLarge(LIMITS.webhookBytes);
    const proofs = proofsOf(req, secret);
    if (proofs.length === 0) throw badSignature();
    const body = await this.#read(context, size);
    if (!proofs.some((holdsFor) => holdsFor(body))) throw badSignature();
    this.#lookNow(commitsIn(body, req.header("content-type")));
    return context.json({ queued: true }, 202);
  }

  async #read(context: RequestContext, size: number): Promise<Buffer> {
    if (this.#reservedBytes + size > BYTES_AT_ONCE) {
      throw new RostrumError("too_many_deliveries", "too many deliveries are being read; send this one again later");
    }
    this.#reservedBytes += size;
    try {
      return await bytesOf(context, LIMITS.webhookBytes);
    } finally {
      this.#reservedBytes -= size;
    }
  }
}

function badSignature(): RostrumError {
  return new RostrumError("bad_signature", "the delivery is not signed with the secret of `server.webhook_secret`");
}

/** A test of the body for each header by which the sender may show that it knows the secret. */
function proofsOf(request: HonoRequest, secret: string): ((body: Buffer) => boolean)[] {
  const hexOf = (body: Buffer): string => createHmac("sha256", secret).update(body).digest("hex");
  const github = request.header("x-hub-signature-256");
  const gitea = request.header("x-gitea-signature");
  const gitlab = request.header("webhook-signature");
  const token = request.header("x-gitlab-token");
  const proofs: ((body: Buffer) => boolean)[] = [];
  if (github) proofs.push((body) => isSameSecret(github, `sha256=${hexOf(body)}`));
  if (gitea) proofs.push((body) => isSameSecret(gitea, hexOf(body)));
  if (gitlab) proofs.push((body) => hasGitlabSignature(gitlab, request, secret, body));
  // Node reads a header's bytes as Latin-1, and GitLab sends the token in UTF-8.
  if (token && isSameSecret(Buffer.from(token, "latin1").toString(), secret)) proofs.push(() => true);
  return proofs;
}

/** GitLab's signing token is `whsec_` and a key in base64, and the header is a list of signatures. */
function hasGitlabSignature(header: string, request: HonoRequest, secret: string, body: Buffer): boolean {
  // Decoding any other secret as base64 could leave a key of few bytes or none, which anybody could guess.
  const key = /^whsec_([A-Za-z\d+/]{32,}={0,2})$/.exec(secret)?.[1];
  if (key === undefined) return false;
  const signature = createHmac("sha256", Buffer.from(key, "base64"))
    .update(`${request.header("webhook-id")}.${request.header("webhook-timestamp")}.`)
    .update(body)
    .digest("base64");
  return header.split(" ").some((given) => isSameSecret(given, `v1,${signature}`));
}

function commitsIn(body: Buffer, contentType = ""): Set<string> {
  const raw = body.toString("latin1");
  // GitHub sends a form by default, in which the `%22` before a commit would run into its digits.
  const text = contentType.startsWith("application/x-www-form-urlencoded") ? raw.replace(/%[\da-f]{2}/gi, " ") : raw;
  return new Set(text.match(COMMIT)?.map((commit) => commit.toLowerCase()));
}
