import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished } from "vitest";
import { oneIssue, project, runFirst } from "../support/project.ts";
import { sandboxTest } from "../support/sandbox.ts";

sandboxTest("a run's steps share a loopback, reach a forwarded port, and are refused any other", async () => {
  const servers = [0, 1].map(() =>
    createServer((_request, response) => response.end("outside")).listen(0, "127.0.0.1"),
  );
  await Promise.all(servers.map((server) => once(server, "listening")));
  onTestFinished(() => servers.forEach((server) => void server.close()));
  const [allowed, refused] = servers.map((server) => `127.0.0.1:${server.address().port}`);
  const serve = `node -e 'require("http").createServer((_, r) => r.end("inside")).listen(3000)' >/dev/null 2>&1 &`;
  const steps = {
    work: { prompt: "Work" },
    serve: { run: serve },
    use: {
      run: `until curl -fs localhost:3000; do sleep 0.05; done; curl -fs ${allowed}; curl -fs --noproxy '' ${allowed}`,
    },
    other: { run: `curl -s ${refused}; curl -s --noproxy '' ${refused}` },
  };
  const where = await oneIssue("echo x > x", { sandbox: { hosts: [allowed] }, steps });
  expect(await runFirst(where)).toMatchObject({ status: "succeeded", changed: true });
  const events = await where.events("R-1");
  const outputs = events.filter(({ type }) => type === "step_finished").map(({ output }) => output);
  expect(outputs.slice(2)).toEqual(["insideoutsideoutside", expect.stringMatching(/^The sandbox does not allow/)]);
  expect(events.filter(({ type }) => type === "host_refused")).toMatchObject([{ host: refused }]);
});

sandboxTest("in place, a command cannot make the workflow's folder a repository", async () => {
  const steps = { work: { run: "git init -q .; rmdir .git; mv .git gone; git init -q .; test ! -e .git/HEAD" } };
  const where = project({ "sub/WORKFLOW.yaml": JSON.stringify({ sandbox: true, steps }) });
  expect(await runFirst(where, "-f", "sub/WORKFLOW.yaml")).toMatchObject({ status: "succeeded" });
  expect(where.git("-C", "sub", "rev-parse", "--show-prefix")).toBe("sub/");
});
