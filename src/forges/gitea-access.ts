// Who may push. Gitea tells another account's exact right only to an administrator of the repository.
import * as z from "zod";
import { optional, requiredText } from "../http/client.ts";
import type { RepositoryApi } from "./repository.ts";

/** How long an answer about accounts is kept. */
const REMEMBER_MS = 5 * 60_000;
const ADMINISTERS = ["admin", "owner"];
const WRITES = ["write", ...ADMINISTERS];

const accountSchema = z.object({ login: requiredText });
const loginsSchema = z.array(accountSchema.transform(({ login }) => login.toLowerCase()));
const permissionSchema = z.object({ permission: z.string() });
const teamSchema = z.object({ permission: z.string(), units_map: optional(z.record(z.string(), z.string())) });

export interface Access {
  self(): Promise<string>;
  mayPush(login: string): Promise<boolean>;
  /** If not, `mayPush` is false for everybody else. */
  canTellWriters(): Promise<boolean>;
}

export function giteaAccess(repository: RepositoryApi): Access {
  const { api } = repository;
  const self = remembered(async () => (await api.call({ path: "/user" }, accountSchema)).login);
  const assignees = remembered(() => repository.get("/assignees", loginsSchema));
  const allWrite = remembered(() => areAssigneesWriters(repository));
  const permissionOf = remembered(async (login) => {
    const request = { path: `${repository.path}/collaborators/${encodeURIComponent(login)}/permission` };
    const reply = await api.send(request);
    return reply.status === 403 ? null : api.read(request, reply, permissionSchema).permission;
  });
  return {
    self: () => self(""),
    async mayPush(name) {
      const login = name.toLowerCase();
      // The assignees are the writers, and also the members of an organization's teams that may only read.
      if (!(await assignees("")).includes(login)) return false;
      const permission = await permissionOf(login);
      return permission === null ? allWrite("") : WRITES.includes(permission);
    },
    async canTellWriters() {
      if (await allWrite("")) return true;
      const own = (await self("")).toLowerCase();
      return ADMINISTERS.includes((await permissionOf(own)) ?? "");
    },
  };
}

/** Whether all assignees may push. They include the members of every team, and only its members may list a team. */
async function areAssigneesWriters({ api, path }: RepositoryApi): Promise<boolean> {
  const request = { path: `${path}/teams` };
  const reply = await api.send(request);
  // A repository that a person owns has no teams.
  if (reply.status === 405) return true;
  return reply.status !== 403 && api.read(request, reply, z.array(teamSchema)).every(teamWrites);
}

function teamWrites({ permission, units_map }: z.infer<typeof teamSchema>): boolean {
  return ADMINISTERS.includes(permission) || WRITES.includes(units_map?.["repo.code"] ?? "");
}

/** Keeps each key's answer for some minutes. A failure is not kept. */
function remembered<T>(ask: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const answers = new Map<string, { readonly value: T; readonly until: number }>();
  return async (key) => {
    const known = answers.get(key);
    if (known !== undefined && performance.now() < known.until) return known.value;
    const value = await ask(key);
    answers.set(key, { value, until: performance.now() + REMEMBER_MS });
    return value;
  };
}
