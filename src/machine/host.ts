import { Observers } from "../hooks/observers.ts";
import { providerSecrets } from "../http/providers.ts";
import { RostrumError } from "../model/error.ts";
import { type Env, type Secrets, variableIn, withoutSecrets } from "../process/environment.ts";
import { servicesOf, type Workflow } from "../workflow/workflow.ts";
import type { WorkspaceConfig } from "../workspace/config.ts";
import { workspaceRoot } from "../workspace/paths.ts";

/** The machine that runs happen on, whichever version of the workflow they use. */
export interface Host {
  /** Names the default workspace root. */
  readonly storeId: string;
  /** The worker's name; null outside a cluster. */
  readonly name: string | null;
  /** The operator's environment, which hooks get whole. */
  readonly env: Env;
  readonly observers: Observers;
}

/** This machine, outside a cluster. */
export function localHost(storeId: string, env: Env): Host {
  return { storeId, name: null, env, observers: new Observers() };
}

/** Settles the paths that a workflow leaves to the machine. */
export function workspaceConfigOf(workflow: Workflow, { storeId, name, env }: Host): WorkspaceConfig {
  const { mode, root, base, copy } = workflow.workspace;
  return {
    mode,
    root: workspaceRoot(root, workflow.dir, storeId, env),
    workflowDir: workflow.dir,
    workflowFile: workflow.file,
    base,
    copy,
    host: name,
    sandbox: workflow.sandbox
      ? { inSetup: workflow.hooks.some(({ operation, sandboxed }) => operation === "after_create" && sandboxed) }
      : undefined,
    env: withoutSecrets(workflow.dir, env, secretsIn(workflow, env)).env,
  };
}

/** The credentials of the tracker, the forge, the cluster, the webhook and the dashboard. */
export function secretsIn(workflow: Workflow, env: Env): Secrets {
  const services = servicesOf(workflow).map((each) => providerSecrets(each, env));
  const others = [workflow.cluster?.api_key, workflow.server.webhookSecret, workflow.server.token];
  return {
    names: [...services.flatMap(({ names }) => names), ...others.flatMap((written) => variableIn(written) ?? [])],
    values: [
      ...services.flatMap(({ values }) => values),
      ...others.flatMap((written) => secretValue(written, env) ?? []),
    ],
  };
}

/** Null if the workflow has none, or its variable is not set. */
export function webhookSecretOf({ server }: Workflow, env: Env): string | null {
  return secretValue(server.webhookSecret, env);
}

/** Throws if the workflow names a variable for the webhook's secret, and that is not set. */
export function requireWebhookSecret(workflow: Workflow, env: Env): void {
  const name = variableIn(workflow.server.webhookSecret);
  if (name === undefined || webhookSecretOf(workflow, env) !== null) return;
  const message = `\`server.webhook_secret\` is $${name}, which is not set; export it with the secret of the forge's webhook`;
  throw new RostrumError("missing_webhook_secret", message);
}

/** Null if each start is to make a token of its own. */
export function serverTokenOf({ server }: Workflow, env: Env): string | null {
  const token = secretValue(server.token, env);
  if (server.token === null || /^[!-~]{16,}$/.test(token ?? "")) return token;
  const problem = token === null ? "is not set" : "must be at least 16 ASCII characters, with no space";
  const remedy = "export it with a value such as `openssl rand -hex 24` prints";
  throw new RostrumError("invalid_server_token", `\`server.token\` is ${server.token}, which ${problem}; ${remedy}`);
}

function secretValue(written: string | null | undefined, env: Env): string | null {
  const name = variableIn(written);
  return (name === undefined ? written : env[name])?.trim() || null;
}

/** What must never be stored or shown: those credentials, and any other that its variable's name gives away. */
export function concealedIn(workflow: Workflow, env: Env): string[] {
  const named = Object.entries(env).flatMap(([name, value = ""]) =>
    /(KEY|TOKEN|SECRET|PASSWORD)$/.test(name) && /^[^/\s]\S{15,}$/.test(value) ? value : [],
  );
  return [...secretsIn(workflow, env).values, ...named];
}
