import { existsSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { failedTurn } from "../../src/agents/acp/failure.ts";
import { transportFor } from "../../src/agents/acp/tool-server.ts";
import { AcpTurn } from "../../src/agents/acp/turn.ts";
import { fakeAgents } from "../support/fake-agents.ts";
import { NEVER, NOTE_TOOL, rigOf } from "./rig.ts";

const rig = () => rigOf(fakeAgents, "acp");
const withFlag = ({ tables }, flag) => ({ command: `${tables.acp.command} ${flag}` });

test("a reviewer is refused a command, but not a host tool", async () => {
  const { open, script, context, events, results } = await rig();
  script({ shell: "touch made" }, { tool: "take_note" }, { reply: "Done." });
  const callTool = async () => ({ success: true, output: 1 });
  await (await open({ readOnly: true, tools: [NOTE_TOOL], callTool })).turn("Review", NEVER);
  expect(results()).toEqual(["rejected", "1"]);
  expect(existsSync(join(context.cwd, "made"))).toBe(false);
  expect(events("denied")).toMatchObject([{ name: "bash", detail: "touch made" }]);
});

test("an agent that uses a forbidden tool without asking fails its turn and is ended", async () => {
  const { open, script, agents, processes } = await rig();
  script({ shell: "true" }, { hang: true });
  const session = await open({ table: { ...withFlag(agents, "--never-asks"), allowed_tools: ["read"] } });
  const failure = { status: "failed", error: expect.stringContaining("`execute` that it is not allowed") };
  expect(await session.turn("Work", NEVER)).toMatchObject(failure);
  expect(processes()).toEqual([]);
});

test("an agent that cannot resume keeps its process, and so its memory, through an interrupt", async () => {
  const { open, script, agents, model } = await rig();
  script({ hang: true });
  const session = await open({ table: withFlag(agents, "--forgetful") });
  const stop = new AbortController();
  const turn = session.turn("First", stop.signal);
  await expect.poll(() => model.requests.length).toBe(1);
  stop.abort();
  await turn;
  script({ reply: "Here." });
  await session.turn("Second", NEVER);
  expect(model.requests.at(-1).prompts).toEqual(["First", "Second"]);
});

test("an unknown request is refused, an early stop is a failure, and reported tokens are passed on", async () => {
  const { open, script, results, spent } = await rig();
  const usage = { totalTokens: 130, inputTokens: 60, cachedReadTokens: 40, outputTokens: 20, thoughtTokens: 10 };
  script({ ask: { method: "_vendor/ask" } }, { end: { stopReason: "max_tokens", usage } });
  const result = await (await open({ table: { model: "big" } })).turn("Work", NEVER);
  expect(result).toMatchObject({ status: "failed", error: "the agent stopped early: max_tokens", model: "big" });
  expect(JSON.parse(results()[0]).error.code).toBe(-32601);
  expect(spent().usage).toEqual({ input_tokens: 100, cached_input_tokens: 40, output_tokens: 30, total_tokens: 130 });
});

test("a setting that the agent does not offer stops it from starting", async () => {
  const { open, processes } = await rig();
  await expect(open({ table: { effort: "high" } })).rejects.toThrow(/offers no choice of effort over ACP; remove/);
  expect(processes()).toEqual([]);
});

test("the host's tools answer only to the session's own key", async () => {
  const { open, agents } = await rig();
  await open({ tools: [NOTE_TOOL] });
  const [port, key] = agents
    .received()
    .at(-1)
    .params.mcpServers[0].env.map(({ value }) => value);
  const listWith = (offered) => {
    const socket = connect(Number(port), "127.0.0.1");
    socket.end(`${offered}${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/list" })}\n`);
    return text(socket).catch(() => "");
  };
  expect(await listWith(key)).toContain("take_note");
  expect(await listWith("0".repeat(key.length))).toBe("");
});

test("an agent that takes MCP servers only over HTTP gets the host's tools, which answer only to the key", async () => {
  const { open, script, agents, results, events } = await rig();
  script({ tool: "take_note" }, { reply: "Done." });
  const callTool = async () => ({ success: true, output: 1 });
  await (await open({ table: withFlag(agents, "--http-only"), tools: [NOTE_TOOL], callTool })).turn("Work", NEVER);
  expect(results()).toEqual(["1"]);
  expect(events("notice")).toEqual([]);
  const [{ url }] = agents.received().find(({ method }) => method === "session/new").params.mcpServers;
  for (const headers of [{}, { authorization: `Bearer ${"0".repeat(64)}` }]) {
    expect((await fetch(url, { method: "POST", headers, body: "{}" })).status).toBe(403);
  }
});

test("an agent that does not load the host's tools is warned of, once", async () => {
  const { open, agents, events } = await rig();
  const table = { ...withFlag(agents, "--http-only"), env: { HTTPS_PROXY: "http://proxy.invalid" } };
  const session = await open({ table, tools: [NOTE_TOOL] });
  await session.turn("First", NEVER);
  await session.turn("Second", NEVER);
  expect(events("notice")).toMatchObject([{ message: expect.stringContaining("did not load Rostrum's tools") }]);
});

test.each([
  [true, {}, "http"],
  [false, {}, "stdio"],
  [true, { http_proxy: "http://proxy.invalid", NO_PROXY: "localhost" }, "stdio"],
  [true, { http_proxy: "http://proxy.invalid", NO_PROXY: "localhost, 127.0.0.1" }, "http"],
])("with HTTP %s and the variables %j, tools are offered over %s", (http, env, transport) => {
  expect(transportFor({ mcpCapabilities: { http } }, env)).toBe(transport);
});

test("a running call is quiet work, a repeated update is no progress, and a call left running is told of", () => {
  const events = [];
  const turn = new AcpTurn({ tools: [], onEvent: (event) => events.push(event) }, null);
  const after = (update) => {
    turn.onUpdate(update);
    return events.splice(0).map(({ type, underWay }) => underWay ?? type);
  };
  const running = { sessionUpdate: "tool_call_update", toolCallId: "a", title: "task", status: "in_progress" };
  expect(after(running)).toEqual(["tool", true, "progress"]);
  expect(after(running)).toEqual([]);
  expect(after({ sessionUpdate: "available_commands_update", availableCommands: [] })).toEqual([]);
  expect(after({ ...running, rawOutput: "more" })).toEqual(["progress"]);
  expect(after({ ...running, status: "completed" })).toEqual([false, "tool_result", "progress"]);
  expect(after({ sessionUpdate: "agent_thought_chunk", content: { type: "text", text: "Hm" } })).toEqual(["progress"]);
  after({ ...running, toolCallId: "b" });
  turn.end({ stopReason: "end_turn" });
  expect(events).toEqual([{ type: "notice", message: expect.stringMatching(/still running: task$/) }]);
});

test.each([
  ["429 insufficient_quota", { fault: "billing" }],
  ["You exceeded your current quota. See https://platform.openai.com/docs", { fault: "billing" }],
  ["You exceeded your current quota. See https://ai.google.dev/gemini-api/docs", { rateLimit: { resetAt: null } }],
  ["The model is overloaded. Please try again later.", { fault: "overloaded" }],
  [`${"x".repeat(1000)} context_length_exceeded`, { fault: "input_too_large" }],
  ["Authentication required", { fault: "login" }],
  ["Something broke", {}],
])("error %# gets its class", (message, expected) => {
  const { status, error, ...found } = failedTurn(Object.assign(new Error(message), { code: -32000 }));
  expect([status, found]).toEqual(["failed", expected]);
});
