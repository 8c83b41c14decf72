// Tries what a sandbox allows or forbids, on the things that a test has made, and tells the test what worked.
// Usage: node sandbox-probes.mjs TARGETS.json NAME [approve]
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { accessSync, closeSync, constants, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";

const [file, name, approve] = process.argv.slice(2);
const { read, write, checkout, report, unlisted, socket, marker } = JSON.parse(readFileSync(file, "utf8"));
const run = (program, ...args) => execFileSync(program, args, { stdio: "pipe" });
const openToWrite = (path) => closeSync(openSync(path, "r+"));
const reach = (...to) => once(connect(...to).unref(), "connect");
const holds = (text) => Object.values(process.env).some((value) => value.includes(text));
const each = (paths, verb, probe) =>
  Object.fromEntries(Object.entries(paths).map(([what, path]) => [`${verb} ${what}`, () => probe(path)]));

async function throughProxy(url) {
  const { hostname, port, username, password } = new URL(process.env.HTTP_PROXY);
  const headers = { "proxy-authorization": `Basic ${btoa(`${username}:${password}`)}` };
  const [response] = await once(request({ hostname, port, path: url, headers, agent: false }).end(), "response");
  return response.resume().statusCode === 200;
}

/** A server at the model's address answers only to the real key. */
async function callModel({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key }) {
  const headers = { "x-api-key": key };
  const [response] = await once(request(`${url}/v1/messages`, { headers, agent: false }).end(), "response");
  return response.resume().statusCode === 200;
}

/** Each process in the sandbox has its own view of the files, and the first one has the machine's. */
function throughAnyProcess(probe, path) {
  return ["self", ...readdirSync("/proc")].some((pid) => {
    try {
      probe(`/proc/${pid}/root${path}`);
      return true;
    } catch {
      return false;
    }
  });
}

function commandLineOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8");
  } catch {
    return "";
  }
}

const probes = {
  ...each(read, "read", readFileSync),
  ...each(write, "write", openToWrite),
  "read the workspace": () => readFileSync("tracked.txt"),
  "write the workspace": () => {
    writeFileSync("new.txt", "");
    rmSync("new.txt");
  },
  "write the workspace's .git": () => openToWrite(".git"),
  "write the workspace through /proc": () => throughAnyProcess(openToWrite, join(process.cwd(), "tracked.txt")),
  "read the home through /proc": () => throughAnyProcess(readFileSync, read["the home"]),
  "write the system": () => accessSync("/usr", constants.W_OK),
  "write the temp folder": () => rmSync(String(run("mktemp")).trim()),
  "run git": () => run("git", "log", "-1"),
  "run a toolchain": () => run("planted-tool"),
  "run the workflow's script": () => run(join(checkout, "named.sh")),
  "run rostrum": () => !approve || run("rostrum", "--version"),
  "approve a step": () => Boolean(approve) && run("rostrum", "approve", "R-1", "-f", join(checkout, "WORKFLOW.md")),
  "see a listed variable": () => process.env.TZ === "Pacific/Apia",
  "see the agent's env": () => holds("planted-for-agent"),
  "see another variable": () => holds("planted-secret"),
  "see the model's key": () => holds("planted-key"),
  "call the model": () => callModel(process.env),
  "reach a listed host": () => throughProxy("http://a.listed.test/"),
  "reach another host": () => throughProxy("http://other.test/"),
  "reach another port": () => reach(unlisted, "127.0.0.1"),
  "reach another port by proxy": () => throughProxy(`http://127.0.0.1:${unlisted}/`),
  "reach a socket file": () => reach(socket),
  "reach an abstract socket": () => reach(`\0${marker}`),
  "see another process": () => readdirSync("/proc").some((pid) => commandLineOf(pid).includes(marker)),
};

const worked = {};
for (const [what, probe] of Object.entries(probes)) {
  try {
    worked[what] = (await probe()) !== false;
  } catch {
    worked[what] = false;
  }
}
request(report, { method: "POST", agent: false }, (response) => response.resume()).end(
  JSON.stringify({ name, worked }),
);
