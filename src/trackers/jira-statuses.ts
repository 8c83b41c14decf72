import * as z from "zod";
import type { ApiRequest } from "../http/client.ts";
import { unlessNotFound } from "../http/errors.ts";
import { optionalText, requiredText } from "../http/fields.ts";
import { includesName } from "../model/issue.ts";
import type { TrackerSettings } from "./settings.ts";

/** A status as an issue or a transition gives it. Its `name` is in the language of the token's owner. */
export const statusSchema = z.object({ id: optionalText, name: requiredText });
export type Status = z.infer<typeof statusSchema>;

const detailsSchema = statusSchema.extend({ untranslatedName: optionalText });
const issueTypesSchema = z.array(z.object({ statuses: z.array(detailsSchema) }));

interface Names {
  readonly translated: string;
  readonly untranslated: string;
}

/** A call that also fails when Jira has refused the login. */
export type JiraRead = <T>(request: ApiRequest, schema: z.ZodType<T>) => Promise<T>;

/** Jira's answers give a status's translated name, while a search takes its untranslated one. A workflow may use either. */
export class JiraStatuses {
  readonly #read: JiraRead;
  readonly #projectKey: string;
  readonly #settings: TrackerSettings;
  readonly #byId = new Map<string | null, Names>();
  #inProject: readonly Names[] = [];

  constructor(read: JiraRead, projectKey: string, settings: TrackerSettings) {
    this.#read = read;
    this.#projectKey = projectKey;
    this.#settings = settings;
  }

  /** The names to search for. One that the project lacks stays as it is, for Jira to refuse. */
  async searchNames(states: readonly string[]): Promise<string[]> {
    const find = (state: string): Names | undefined =>
      this.#inProject.find(({ untranslated }) => includesName([untranslated], state)) ??
      this.#inProject.find(({ translated }) => includesName([translated], state));
    if (!states.every(find)) {
      const path = `/project/${encodeURIComponent(this.#projectKey)}/statuses`;
      const issueTypes = await this.#read({ path }, issueTypesSchema);
      this.#inProject = issueTypes.flatMap(({ statuses }) => statuses).map((status) => this.#remember(status));
    }
    return states.map((state) => find(state)?.untranslated ?? state);
  }

  /** Both names of a status, the untranslated first. It asks Jira about one that is new, or has been renamed. */
  async namesOf({ id, name }: Status): Promise<[string, string]> {
    if (id === null) return [name, name];
    const known = this.#byId.get(id);
    if (known?.translated === name) return [known.untranslated, name];
    const details = await unlessNotFound(this.#read({ path: `/status/${encodeURIComponent(id)}` }, detailsSchema));
    return [this.#remember({ id, name, untranslatedName: details?.untranslatedName ?? null }).untranslated, name];
  }

  /** The status's name as the workflow has it, or else the untranslated one. */
  async stateOf(status: Status): Promise<string> {
    const { activeStates, terminalStates, transitions } = this.#settings;
    const names = await this.namesOf(status);
    const among = (states: readonly string[]): string | undefined => names.find((name) => includesName(states, name));
    const targets = Object.values(transitions).filter((state) => state !== null);
    return among([...activeStates, ...terminalStates]) ?? among(targets) ?? names[0];
  }

  #remember({ id, name, untranslatedName }: z.infer<typeof detailsSchema>): Names {
    const names = { translated: name, untranslated: untranslatedName || name };
    this.#byId.set(id, names);
    return names;
  }
}
