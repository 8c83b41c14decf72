// The entries of `sandbox.hosts`, and which addresses they allow. Pure.
import { isIP } from "node:net";
import type { Address } from "../process/namespaces.ts";

export interface HostRule {
  /** In lower case, and without an IPv6 address's brackets. */
  readonly host: string;
  /** It stands for every name below `host`, and not for `host` itself. */
  readonly wildcard: boolean;
  /** Null for the ports of HTTP and HTTPS. */
  readonly port: number | null;
}

const WEB_PORTS = [80, 443];
const LONGEST_NAME = 253;
const ENTRY = /^(\*\.)?([\p{L}\p{N}_][\p{L}\p{N}._-]*|\[[\da-f:.]+\])(?::(\d{1,5}))?$/iu;

/** Undefined if the entry is not a host, with `*.` before it or a port after it. */
export function parseHostRule(entry: string): HostRule | undefined {
  const [, wildcard, name, written] = ENTRY.exec(entry.trim()) ?? [];
  const port = written === undefined ? null : Number(written);
  if (name === undefined || !URL.canParse(`http://${name}`) || port === 0 || (port ?? 0) > 65_535) return undefined;
  const { host } = addressOf(new URL(`http://${name}`));
  if (!isHost(host) || (wildcard && isIP(host))) return undefined;
  return { host, wildcard: wildcard !== undefined, port };
}

/**
 * Undefined unless it is an HTTP address with a plain host. A URL's host may hold `*`, quotes and more, and a refused
 * one is shown to a person as the entry to add.
 */
export function requestedUrl(target: string): URL | undefined {
  const url = /^https?:/i.test(target) && URL.canParse(target) ? new URL(target) : undefined;
  return url && url.port !== "0" && isHost(addressOf(url).host) ? url : undefined;
}

function isHost(host: string): boolean {
  return isIP(host) !== 0 || (host.length <= LONGEST_NAME && /^\w[\w-]*(\.[\w-]+)*$/.test(host));
}

/** A URL spells each host in one way, whether it was written in capitals, in Unicode or as a number. */
export function addressOf({ hostname, port, protocol }: URL): Address {
  return { host: hostname.replace(/^\[|\]$|\.$/g, ""), port: Number(port) || (protocol === "https:" ? 443 : 80) };
}

export function isLoopbackHost(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/.test(host);
}

export function allows(rules: readonly HostRule[], { host, port }: Address): boolean {
  return rules.some(
    (rule) =>
      (rule.wildcard ? host.endsWith(`.${rule.host}`) : host === rule.host) &&
      (rule.port === null ? WEB_PORTS.includes(port) : rule.port === port),
  );
}

/** The entry of `sandbox.hosts` that would allow this address. */
export function entryFor({ host, port }: Address): string {
  const name = host.includes(":") ? `[${host}]` : host;
  return WEB_PORTS.includes(port) && !isLoopbackHost(host) ? name : `${name}:${port}`;
}
