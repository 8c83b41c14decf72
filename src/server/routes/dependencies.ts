import type { IssueRecord } from "../../model/record.ts";
import type { Env } from "../../process/environment.ts";
import type { AccessControl } from "../access.ts";
import type { BackgroundTasks } from "../background-tasks.ts";
import type { ChangeReader } from "../change-reader.ts";
import type { DaemonSnapshot } from "../daemon-snapshot.ts";
import type { EventStreams } from "../event-stream.ts";
import type { RequestContext } from "../http.ts";
import { recordNamed } from "../issue-view.ts";
import type { LocalIssueRequests } from "../local-issue-requests.ts";
import type { Metrics } from "../metrics.ts";
import type { Webhook } from "../webhook.ts";

export interface Dependencies {
  readonly access: AccessControl;
  readonly tasks: BackgroundTasks;
  readonly changes: ChangeReader;
  readonly localIssues: LocalIssueRequests;
  readonly env: Env;
  readonly metrics: Metrics;
  readonly streams: EventStreams;
  readonly webhook: Webhook;
  snapshot(): DaemonSnapshot;
  pollNow(): void;
}

/** The issue that a route's `:issue` names. */
export function recordIn(context: RequestContext, snapshot: DaemonSnapshot): IssueRecord {
  return recordNamed(snapshot, context.req.param("issue") ?? "");
}
