import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** What every answered call reports. Input includes the cached tokens. */
export const USAGE_PER_CALL = { input_tokens: 100, cached_input_tokens: 40, output_tokens: 20, total_tokens: 120 };

export function usageOf(calls) {
  return Object.fromEntries(Object.entries(USAGE_PER_CALL).map(([key, count]) => [key, count * calls]));
}

/** A script that takes these steps in each turn, one after each tool result, and repeats the last. */
export function inOrder(...steps) {
  return ({ results }) => steps[Math.min(results.length, steps.length - 1)];
}

/**
 * A model on loopback that does as `script(request)` says, for Codex, Claude Code, opencode and the fake agents.
 *
 * A request has `prompt` (the turn's user text), `prompts` (all user text so far), `results` (what tools have returned
 * in this turn), `tools` (their names), `structured` (whether a reply schema came with it) and the raw `body` and `headers`.
 *
 * The script returns, or resolves to, one of:
 *   { shell: "npm test" }        { tool: "name", input }       { reply: "text" }       { verdict: { ... } }
 *   { status: 429, headers, type, message }                    { hang: true }
 *
 * For Codex alone, a request also has `subAgent`, and a step may be { exec: "JavaScript" }, { failed: "error code" } or
 * { tool, input, namespace }. With `thinking`, a promise, the model reasons in silence until that settles.
 */
export async function startModelServer(script = () => ({ reply: "Done." })) {
  const model = { url: "", script, requests: [], totals: usageOf(0) };
  let calls = 0;

  async function serve(incoming, response) {
    const api = APIS[new URL(incoming.url, model.url).pathname];
    if (!api || incoming.method !== "POST") return void response.writeHead(404).end();
    const body = await json(incoming);
    const request = { ...api.read(body, incoming.headers), body, headers: incoming.headers };
    // opencode asks for a session's title on the side. That call takes no step and reports no tokens.
    if (request.aside) return api.write(response, { reply: "A title" }, request, usageOf(0), "aside");
    model.requests.push(request);
    const step = await model.script(request);
    if (step.hang) return;
    if (step.status) return refuse(response, step);
    model.totals = usageOf(++calls);
    await api.write(response, step, request, USAGE_PER_CALL, String(calls));
  }

  const server = createServer((incoming, response) => {
    serve(incoming, response).catch((error) => refuse(response, { status: 400, type: String(error) }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  model.url = `http://127.0.0.1:${server.address().port}`;
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return model;
}

const ERROR_TYPES = { 401: "authentication_error", 429: "rate_limit_error" };

function refuse(response, { status, headers, type = ERROR_TYPES[status] ?? "api_error", message }) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(JSON.stringify({ type: "error", error: { type, message: message ?? `scripted ${status} ${type}` } }));
}

function stream(response, events) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(events.map(serverSentEvent).join(""));
}

function serverSentEvent(event) {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

function textOf(content) {
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
}

/** `history` is a list of `{ prompt }` and `{ result }`, oldest first. */
function turnOf(history) {
  const start = history.findLastIndex((entry) => "prompt" in entry);
  return {
    prompt: history[start]?.prompt ?? "",
    prompts: history.flatMap((entry) => entry.prompt ?? []),
    results: history.slice(start + 1).map((entry) => entry.result),
  };
}

/** Agents put the name of the MCP server before a host tool's. */
function fullName(name, { tools }) {
  return tools.find((known) => known.endsWith(`rostrum__${name}`) || known === `rostrum_${name}`) ?? name;
}

/** The item by which the model takes a step. A tool that is not offered directly is called from a script. */
function responseItem(step, { directTools }, id) {
  const [name, input] = step.shell ? ["exec_command", { cmd: step.shell }] : [step.tool, step.input ?? {}];
  const call_id = `call_${id}`;
  if (step.exec || (name && directTools.includes("exec") && !directTools.includes(name))) {
    const source = step.exec ?? `text((await tools.${name}(${JSON.stringify(input)}))${step.shell ? ".output" : ""});`;
    return { type: "custom_tool_call", call_id, name: "exec", input: source };
  }
  if (name)
    return { type: "function_call", call_id, name, namespace: step.namespace, arguments: JSON.stringify(input) };
  const content = [{ type: "output_text", text: step.reply ?? JSON.stringify(step.verdict) }];
  return { type: "message", id: `msg_${id}`, role: "assistant", content };
}

const responses = {
  read(body, headers) {
    const history = body.input.flatMap((item) => {
      if (item.role === "user") return { prompt: textOf(item.content) };
      if (item.type === "agent_message" && item.recipient !== "/root") return { prompt: textOf(item.content) };
      return item.type?.endsWith("_call_output") ? { result: textOf(item.output) } : [];
    });
    const offered = [body, ...body.input].flatMap((holder) => holder.tools ?? []).flatMap((tool) => tool.tools ?? tool);
    const directTools = offered.map((tool) => tool.name ?? tool.type);
    const scriptTools = offered.find(({ name }) => name === "exec")?.description.match(/(?<=^### `)\w+/gm) ?? [];
    return {
      ...turnOf(history),
      directTools,
      tools: [...directTools, ...scriptTools],
      structured: body.text?.format?.type === "json_schema",
      subAgent: "x-openai-subagent" in headers,
    };
  },
  async write(response, step, request, usage, id) {
    const send = (event) => response.write(serverSentEvent(event));
    response.writeHead(200, { "content-type": "text/event-stream" });
    send({ type: "response.created", response: { id: `resp_${id}` } });
    if (step.thinking) {
      const item = { type: "reasoning", id: `rs_${id}`, summary: [] };
      send({ type: "response.output_item.added", item });
      await step.thinking;
      send({ type: "response.output_item.done", item });
    }
    if (step.failed) {
      const error = { code: step.failed, message: `scripted ${step.failed}` };
      send({ type: "response.failed", response: { id: `resp_${id}`, error } });
    } else {
      const { cached_input_tokens: cached_tokens, ...counts } = usage;
      send({ type: "response.output_item.done", item: responseItem(step, request, id) });
      send({
        type: "response.completed",
        response: { id: `resp_${id}`, usage: { ...counts, input_tokens_details: { cached_tokens } } },
      });
    }
    response.end();
  },
};

const messages = {
  read(body) {
    const history = body.messages.flatMap(({ role, content }) => {
      if (role !== "user") return [];
      if (typeof content === "string") return { prompt: content };
      const results = content.flatMap((part) => (part.type === "tool_result" ? { result: textOf(part.content) } : []));
      const texts = content.filter((part) => part.type === "text" && !part.text.startsWith("<system-reminder>"));
      return texts.length > 0 ? [...results, { prompt: textOf(texts) }] : results;
    });
    const tools = (body.tools ?? []).map((tool) => tool.name);
    const aside = tools.length === 0 && /title generator/i.test(textOf(body.system));
    return { ...turnOf(history), tools, structured: tools.includes("StructuredOutput"), aside };
  },
  write(response, step, request, usage, id) {
    let call = step.tool && { name: fullName(step.tool, request), input: step.input ?? {} };
    if (step.verdict && request.structured) call = { name: "StructuredOutput", input: step.verdict };
    if (step.shell) {
      const name = request.tools.some((tool) => /^[a-z]+$/.test(tool)) ? "bash" : "Bash";
      call = { name, input: { command: step.shell, description: "A scripted command" } };
    }
    const block = call
      ? { type: "tool_use", id: `toolu_${id}`, name: call.name, input: {} }
      : { type: "text", text: "" };
    const delta = call
      ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
      : { type: "text_delta", text: step.reply ?? JSON.stringify(step.verdict) };
    const opening = {
      input_tokens: usage.input_tokens - usage.cached_input_tokens,
      cache_read_input_tokens: usage.cached_input_tokens,
      output_tokens: Math.min(1, usage.output_tokens),
    };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: request.body.model, content: [] };
    stream(response, [
      { type: "message_start", message: { ...message, usage: opening } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason: call ? "tool_use" : "end_turn" },
        usage: { output_tokens: usage.output_tokens },
      },
      { type: "message_stop" },
    ]);
  },
};

/** The fake agents take a step as it is. */
const fake = {
  read: ({ history, tools, structured }) => ({ ...turnOf(history), tools, structured }),
  write: (response, step, _request, usage) => response.end(JSON.stringify({ step, usage })),
};

const APIS = { "/v1/responses": responses, "/v1/messages": messages, "/fake": fake };
