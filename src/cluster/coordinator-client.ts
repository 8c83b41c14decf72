import type { temporal } from "@temporalio/proto";
import { RostrumError } from "../model/error.ts";
import { serializeWithout } from "../model/redaction.ts";
import { exchange } from "./frames.ts";
import type { Call, JobTicket, Method, Params, Reply, Result } from "./protocol.ts";
import { pack, type Temporal, unpack } from "./temporal.ts";

type Execution = temporal.api.common.v1.IWorkflowExecution;

/**
 * A worker's calls to the coordinator about one job. They are queries to the job's workflow: Temporal passes them on
 * and keeps nothing of them, and neither machine needs a port.
 */
export class CoordinatorClient {
  readonly #temporal: Temporal;
  readonly #execution: Execution;
  readonly #ticket: JobTicket;
  readonly #secrets: readonly string[];

  /** `secrets` are this machine's, which the coordinator may not know to blank. */
  constructor(temporal: Temporal, execution: Execution, ticket: JobTicket, secrets: readonly string[]) {
    this.#temporal = temporal;
    this.#execution = execution;
    this.#ticket = ticket;
    this.#secrets = secrets;
  }

  /** Waits for a coordinator that is away, until `stopWaiting` aborts. */
  async call<M extends Method>(method: M, given: Params<M>, stopWaiting: AbortSignal): Promise<Result<M>> {
    const call: Call<M> = { ticket: this.#ticket, method, given };
    const isStored = method === "record" || method === "finish";
    const bytes = await exchange(Buffer.from(serializeWithout(isStored ? this.#secrets : [], call)), async (frame) => {
      const request = { execution: this.#execution, query: { queryType: method, queryArgs: pack(...frame) } };
      const response = await this.#temporal.callUntilAnswered(
        (service, who) => service.queryWorkflow({ ...who, ...request }),
        stopWaiting,
      );
      return unpack(response.queryResult);
    });
    const reply: Reply<M> = JSON.parse(bytes.toString());
    if ("error" in reply) throw new RostrumError(reply.error.code, reply.error.message);
    return reply.answer;
  }
}
