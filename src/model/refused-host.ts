// What a person is told of a host that the sandbox refused. Confined code chose its name.

const PLAIN_HOST = /^(\w[\w.-]{0,252}|\[[\da-f:.]{2,45}\])(:\d{1,5})?$/;

/** Only a plain name is offered for copying: one such as `*.com` would allow far more than was asked for. */
export function adviceOnHost(host: string): string {
  return PLAIN_HOST.test(host)
    ? `if you trust it, add the line \`- "${host}"\` under \`sandbox.hosts\``
    : "that is not the name of a host, so do not add it to `sandbox.hosts`";
}

export function describeRefusal(host: string): string {
  const name = PLAIN_HOST.test(host) ? host : JSON.stringify(host.slice(0, 100));
  return `the sandbox refused ${name}; ${adviceOnHost(host)}`;
}
