import type { JSX } from "preact";
import type { Connection } from "../connection.ts";
import { token } from "../token.ts";
import { Notice } from "./content.tsx";
import type { Tone } from "./status.tsx";

const LABELS: Readonly<Record<Connection, readonly [label: string, Tone]>> = {
  live: ["Live", "good"],
  delayed: ["Delayed", "attention"],
  read_only: ["Read only", "attention"],
  locked: ["No access", "attention"],
  offline: ["Offline", "bad"],
};

export function ConnectionLabel({ connection }: { connection: Connection }): JSX.Element {
  const [label, tone] = LABELS[connection];
  return (
    <span class={`link-state ${tone}`} role="status">
      {label}
    </span>
  );
}

/** Why the page is not live, and the way out. */
export function ConnectionNotice({ connection }: { connection: Connection }): JSX.Element | null {
  switch (connection) {
    case "live":
      return null;
    case "offline":
      return (
        <Notice tone="bad" title="Rostrum does not answer.">
          It is stopped, frozen or out of reach. This is what was last known; the page catches up when it is back.
        </Notice>
      );
    case "delayed":
      return (
        <Notice tone="neutral" title="Updates come every few seconds.">
          Rostrum refused this page an event stream, as it does when too many are open.
        </Notice>
      );
    case "read_only":
      return <TokenNotice title="This page cannot steer." />;
    case "locked":
      return <TokenNotice title="Rostrum is running, but this page cannot read from it." />;
  }
}

function TokenNotice({ title }: { title: string }): JSX.Element {
  return (
    <Notice tone="attention" title={title}>
      {token() === "" ? "It has no token." : "Its token is not the current one: a restart makes a new token."} In any
      tab, open the address that <code>rostrum serve</code> last printed. If the workflow sets <code>server.token</code>
      , add <code>?token=</code> and its value.
    </Notice>
  );
}
