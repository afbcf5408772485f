/** Anthropic's Messages. */
import { piecesOf, signatureOf } from "./history.js";

const MESSAGE = { type: "message", id: "msg_1", role: "assistant", model: "claude" };

export const anthropic = {
  path: /\/v1\/messages$/,

  read: ({ stream, system = [], messages, tools = [] }) => ({
    isStream: stream,
    parts: [{ role: "system", content: system }, ...messages].flatMap(({ role, content }) =>
      content.map((block) => readBlock(role, block)),
    ),
    tools: tools.map(({ name }) => name),
    problem: messages.some(({ content }) => content.length === 0) ? "Empty message." : undefined,
  }),

  events(reply) {
    const usage = usageOf(reply);
    const blockEvents = blocksOf(reply).flatMap(({ start, deltas }, index) => [
      { type: "content_block_start", index, content_block: start },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]);
    const message = { ...MESSAGE, content: [], usage: { ...usage, output_tokens: 1 } };
    const delta = { stop_reason: stopOf(reply), stop_sequence: null };
    return {
      content: [{ type: "message_start", message }, { type: "ping" }, ...blockEvents],
      ending: [{ type: "message_delta", delta, usage }, { type: "message_stop" }],
    };
  },

  whole(reply) {
    const content = blocksOf(reply).map(({ whole }) => whole());
    return { ...MESSAGE, content, stop_reason: stopOf(reply), usage: usageOf(reply) };
  },

  streamError: (message) => ({ type: "error", error: { type: "overloaded_error", message } }),
};

function readBlock(role, block) {
  const { type, id, name, source, content } = block;
  switch (type) {
    case "text":
      return { role, type, text: block.text };
    case "thinking":
      return { role, type: "reasoning", text: block.thinking, signature: block.signature };
    case "tool_use":
      return { role, type: "call", id, name, args: block.input };
    case "tool_result": {
      const text = typeof content === "string" ? content : JSON.stringify(content);
      return { role: "tool", type: "result", id: block.tool_use_id, text };
    }
    default:
      return {
        role,
        type: "file",
        text: source.url ?? `data:${source.media_type};base64,${source.data}`,
      };
  }
}

function blocksOf({ reasoning, text, calls }) {
  return [
    ...(reasoning ? [thinkingBlock(reasoning)] : []),
    ...(text ? [textBlock(text)] : []),
    ...calls.map(callBlock),
  ];
}

function thinkingBlock(thinking) {
  const signature = signatureOf(thinking);
  const pieces = piecesOf(thinking).map((piece) => ({ type: "thinking_delta", thinking: piece }));
  return {
    start: { type: "thinking", thinking: "" },
    deltas: [...pieces, { type: "signature_delta", signature }],
    whole: () => ({ type: "thinking", thinking, signature }),
  };
}

function textBlock(text) {
  return {
    start: { type: "text", text: "" },
    deltas: piecesOf(text).map((piece) => ({ type: "text_delta", text: piece })),
    whole: () => ({ type: "text", text }),
  };
}

function callBlock({ id, name, json }) {
  const pieces = [json.slice(0, 3), json.slice(3)];
  return {
    start: { type: "tool_use", id, name, input: {} },
    deltas: pieces.map((partial_json) => ({ type: "input_json_delta", partial_json })),
    whole: () => ({ type: "tool_use", id, name, input: JSON.parse(json) }),
  };
}

function stopOf({ refuses, calls }) {
  if (refuses) return "refusal";
  return calls.length > 0 ? "tool_use" : "end_turn";
}

function usageOf({ usage: { input, cached, output } }) {
  return { input_tokens: input - cached, cache_read_input_tokens: cached, output_tokens: output };
}
