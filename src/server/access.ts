import { randomBytes } from "node:crypto";
import { BlockList, isIP } from "node:net";
import type { HonoRequest } from "hono";
import { RostrumError } from "../model/error.ts";
import { isSameSecret } from "../model/fingerprint.ts";

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet("127.0.0.0", 8);
LOOPBACK.addAddress("::1", "ipv6");

function isLoopback(address: string): boolean {
  return isIP(address) !== 0 && LOOPBACK.check(address, isIP(address) === 6 ? "ipv6" : "ipv4");
}

/**
 * Checks a request's host, origin and token. Unless the workflow names one, the token lives only in this process's memory,
 * and in the address that is printed.
 */
export class AccessControl {
  readonly token: string;
  /** Other machines can connect, so reading needs the token too. */
  readonly exposed: boolean;
  readonly #names: readonly string[];

  /** `host` is as the workflow gives it, and `address` is what that was bound to. */
  constructor(host: string, address: string, token: string | null = null) {
    this.token = token ?? randomBytes(24).toString("base64url");
    this.exposed = !isLoopback(address);
    this.#names = ["localhost", host.toLowerCase()];
  }

  /** Throws unless the request may read. Every request but the webhook's and `/healthz` passes through here. */
  checkRequest(request: HonoRequest): void {
    const host = request.header("host")?.toLowerCase() ?? "";
    const name = host.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1");
    // Against DNS rebinding. Off loopback this server's names are unknown, and the token protects it instead.
    if (!this.exposed && !this.#names.includes(name) && !isLoopback(name)) {
      throw new RostrumError("forbidden_host", "the Host header must name this machine's loopback");
    }
    const origin = request.header("origin");
    const crossOrigin = origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`;
    // A page elsewhere sends no Origin when it asks for an image or a script.
    const embedded =
      request.header("sec-fetch-site")?.endsWith("-site") && request.header("sec-fetch-dest") !== "document";
    if (crossOrigin || embedded) throw new RostrumError("forbidden_origin", "requests from other sites are refused");
    if (this.exposed) this.requireToken(request);
  }

  /** Never from a cookie: browsers would send that to every port of this host, an agent's test server included. */
  hasToken(request: HonoRequest): boolean {
    const given = /^Bearer +(.*)$/i.exec(request.header("authorization") ?? "")?.[1] ?? request.query("token") ?? "";
    return isSameSecret(given, this.token);
  }

  requireToken(request: HonoRequest): void {
    if (this.hasToken(request)) return;
    throw new RostrumError(
      "unauthorized",
      "this needs the token from the address that `rostrum serve` printed when it last started",
    );
  }
}
