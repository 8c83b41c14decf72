import type { JSX } from "preact";
import type { CheckBrief } from "../../src/model/landing.ts";
import type { CardLanding } from "../../src/server/api/board.ts";
import { ExternalLink } from "./content.tsx";
import { Icon } from "./icon.tsx";
import { statusStyle } from "./status.tsx";

/** The most telling first. */
const CHECK_STATES: readonly CheckBrief["state"][] = ["failed", "not_run", "pending", "passed"];
const CHECKS_ON_A_CARD = 3;

/** Finished work's request or branch, and its checks. With `brief`, as it fits on a card. */
export function LandingSummary({ landing, brief }: { landing: CardLanding; brief?: boolean }): JSX.Element {
  const { request, branch } = landing;
  const checks = CHECK_STATES.flatMap((state) => landing.checks.filter((check) => check.state === state));
  const shown = brief ? checks.slice(0, CHECKS_ON_A_CARD) : checks;
  return (
    <div class="landing">
      <ul>
        <li>{request ? <ExternalLink url={request}>Pull request</ExternalLink> : <code>{branch}</code>}</li>
        {shown.map((check) => (
          <CheckItem key={`${check.name} ${check.url}`} check={check} />
        ))}
        {checks.length > shown.length && <li>and {checks.length - shown.length} more</li>}
      </ul>
    </div>
  );
}

function CheckItem({ check: { name, state, url } }: { check: CheckBrief }): JSX.Element {
  const { tone, icon, label } = statusStyle(state);
  return (
    <li class={`check ${tone}`} title={`${name}: ${label}`}>
      <Icon name={icon} />
      {url ? <ExternalLink url={url}>{name}</ExternalLink> : <span>{name}</span>}
      <span class="unseen">: {label}</span>
    </li>
  );
}
