// The variables that a sandboxed command gets. Pure.
import { type Env, OWNERS } from "../process/environment.ts";

/** They say who and where the user is, and how text is shown. None holds a secret. */
const PASSED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|LANG|LANGUAGE|LC_\w+|CI|NO_COLOR|(PYENV|RBENV)_VERSION|RUSTUP_TOOLCHAIN)$/;
/** They name where a toolchain is installed. The sandbox shows its programs and libraries. */
export const PREFIX_VARIABLES = [
  ...["JAVA_HOME", "GOROOT", "RUSTUP_HOME", "PYENV_ROOT", "RBENV_ROOT", "DOTNET_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX"],
  ...["VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR"],
];
/** They name certificates, which the sandbox shows too. */
export const CERTIFICATE_VARIABLES = [
  ...["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"],
  ...["NIX_SSL_CERT_FILE", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO"],
];
const PATH_VARIABLES = [...PREFIX_VARIABLES, ...CERTIFICATE_VARIABLES];
/** They say where packages come from. One whose address holds a login is left out. */
const REGISTRY_VARIABLES = [
  ...["npm_config_registry", "NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"],
  ...["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "GOPROXY"],
];
/** Where the sandbox has the settings for git that hold in every repository. No `read` can cover /dev. */
export const GIT_SETTINGS = "/dev/rostrum/gitconfig";
const LOOPBACK = "localhost,127.0.0.1,::1";

/** `proxy` is the gateway's address, as it is reached from inside. */
export function sandboxEnv(env: Env, proxy: string): Env {
  const passed = Object.entries(env).filter(
    ([name, value = ""]) =>
      PASSED.test(name) ||
      name === OWNERS ||
      name === "ROSTRUM_PORT" ||
      PATH_VARIABLES.includes(name) ||
      (REGISTRY_VARIABLES.includes(name) && !/[@?]/.test(value)),
  );
  return {
    ...Object.fromEntries(passed),
    TMPDIR: "/tmp",
    GIT_CONFIG_SYSTEM: GIT_SETTINGS,
    ROSTRUM_SANDBOX: "1",
    ...{ HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: LOOPBACK },
    ...{ http_proxy: proxy, https_proxy: proxy, no_proxy: LOOPBACK },
    NODE_USE_ENV_PROXY: "1",
  };
}
