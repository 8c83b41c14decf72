// Who may push. Gitea has no call that says so of another account, so the answer is put together from several.

import * as z from "zod";
import { ApiError, hasStatus } from "../../http/errors.ts";
import { optional, requiredText } from "../../http/fields.ts";
import { remembered, SETTINGS_MS } from "../remembered.ts";
import { RepositoryApi } from "../repository.ts";
import { FULL_PAGE } from "./checks.ts";

const ADMINISTERS = ["admin", "owner"];
const WRITES = ["write", ...ADMINISTERS];

const accountSchema = z.object({ login: requiredText });
const loginSchema = accountSchema.transform(({ login }) => login.toLowerCase());
const permissionSchema = z.object({ permission: z.string() });
const teamSchema = z.object({
  id: z.int(),
  permission: z.string(),
  units_map: optional(z.record(z.string(), z.string())),
});

export interface Access {
  self(): Promise<string>;
  mayPush(login: string): Promise<boolean>;
  /** If not, `mayPush` can be false for somebody who may. */
  canTellWriters(): Promise<boolean>;
}

export function giteaAccess(repository: RepositoryApi): Access {
  const { api } = repository;
  const self = remembered(SETTINGS_MS, async () => (await api.call({ path: "/user" }, accountSchema)).login);
  const assignees = remembered(SETTINGS_MS, () => repository.get("/assignees", z.array(loginSchema)));
  const teams = remembered(SETTINGS_MS, () => readTeams(repository));
  // Only an administrator may ask about others. The answer leaves out a team's right to push.
  const permissionOf = remembered(SETTINGS_MS, async (login: string) => {
    const request = { path: `${repository.path}/collaborators/${encodeURIComponent(login)}/permission` };
    const reply = await api.send(request);
    return reply.status === 403 ? null : api.read(request, reply, permissionSchema).permission;
  });
  return {
    self,
    async mayPush(name) {
      const login = name.toLowerCase();
      // The assignees are the writers, and also the members of an organization's teams that may only read.
      if (!(await assignees()).includes(login)) return false;
      const { allWrite, writers } = await teams();
      return allWrite || writers.includes(login) || WRITES.includes((await permissionOf(login)) ?? "");
    },
    async canTellWriters() {
      const { allWrite, hasHiddenWriters } = await teams();
      if (allWrite) return true;
      if (hasHiddenWriters) return false;
      const own = (await self()).toLowerCase();
      return ADMINISTERS.includes((await permissionOf(own)) ?? "");
    },
  };
}

interface Teams {
  /** No team may only read, so every assignee may push. */
  readonly allWrite: boolean;
  /** Otherwise, the members of the teams that may push, as far as the token may list them. */
  readonly writers: readonly string[];
  /** There may be others, whose right even an administrator would not be told. */
  readonly hasHiddenWriters: boolean;
}

async function readTeams({ api, path }: RepositoryApi): Promise<Teams> {
  const request = { path: `${path}/teams` };
  const reply = await api.send(request);
  if (reply.status === 403) return { allWrite: false, writers: [], hasHiddenWriters: true };
  // A repository that a person owns has no teams.
  const teams = reply.status === 405 ? [] : api.read(request, reply, z.array(teamSchema));
  if (teams.every(teamWrites)) return { allWrite: true, writers: [], hasHiddenWriters: false };
  const writers: string[] = [];
  let hasHiddenWriters = false;
  for (const { id, permission } of teams.filter(teamWrites)) {
    const team = new RepositoryApi(api, `/teams/${id}`, FULL_PAGE);
    try {
      writers.push(...(await team.all("/members", loginSchema)));
    } catch (error) {
      // Only a team's own members may list it.
      if (!hasStatus(error, 404) && !(error instanceof ApiError && error.code === "tracker_auth")) throw error;
      hasHiddenWriters ||= !WRITES.includes(permission);
    }
  }
  return { allWrite: false, writers, hasHiddenWriters };
}

function teamWrites({ permission, units_map }: z.infer<typeof teamSchema>): boolean {
  return ADMINISTERS.includes(permission) || WRITES.includes(units_map?.["repo.code"] ?? "");
}
