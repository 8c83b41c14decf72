// Speaks as Claude Code. In one turn it makes CALLS model calls, each with a message, a command and a result of BYTES.
import { once } from "node:events";
import { createInterface } from "node:readline";

const [calls, bytes] = process.argv.slice(2).map(Number);
const piece = "Some words. ".repeat(Math.ceil(bytes / 12));
const send = (message) => process.stdout.write(`${JSON.stringify(message)}\n`) || once(process.stdout, "drain");
const say = (id, ...content) => send({ type: "assistant", message: { id, content } });

async function turn() {
  await send({ type: "system", subtype: "init", session_id: "session", model: "model" });
  for (let call = 0; call < calls; call++) {
    const id = `call-${call}`;
    const usage = { input_tokens: 1, output_tokens: 1 };
    await send({ type: "stream_event", event: { type: "message_start", message: { id, usage } } });
    await send({ type: "stream_event", event: { type: "message_delta", usage } });
    await say(id, { type: "text", text: piece }, { type: "tool_use", id, name: "Bash", input: { command: piece } });
    await send({ type: "user", message: { content: [{ type: "tool_result", tool_use_id: id, content: piece }] } });
  }
  await say("last", { type: "text", text: "Done." });
  await send({
    type: "result",
    subtype: "success",
    is_error: false,
    result: "Done.",
    total_cost_usd: 1,
    modelUsage: {},
  });
}

createInterface({ input: process.stdin }).on("line", (line) => {
  const { type, request_id } = JSON.parse(line);
  if (type === "user") void turn();
  else send({ type: "control_response", response: { subtype: "success", request_id, response: {} } });
});
