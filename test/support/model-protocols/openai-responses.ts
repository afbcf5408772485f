/** OpenAI's Responses, with nothing stored between requests. */
import { piecesOf, signatureOf } from "./history.js";

const RESPONSE = { id: "resp_1", created_at: 1, model: "gpt" };

export const responses = {
  path: /\/responses$/,

  read: ({ stream, input, tools = [], store }) => ({
    isStream: stream,
    parts: input.flatMap(readItem),
    tools: tools.map(({ name }) => name),
    problem: store === false ? undefined : "This account may not store responses.",
  }),

  events(reply) {
    const itemEvents = itemsOf(reply).flatMap(({ item, deltas }, output_index) => [
      { type: "response.output_item.added", output_index, item },
      ...deltas.map((delta) => ({ item_id: item.id, output_index, summary_index: 0, ...delta })),
      { type: "response.output_item.done", output_index, item },
    ]);
    const type = reply.refuses ? "response.incomplete" : "response.completed";
    return {
      content: [{ type: "response.created", response: RESPONSE }, ...itemEvents],
      ending: [{ type, response: responses.whole(reply) }],
    };
  },

  whole: (reply) => ({
    ...RESPONSE,
    output: itemsOf(reply).map(({ item }) => item),
    incomplete_details: reply.refuses ? { reason: "content_filter" } : null,
    usage: { input_tokens: reply.usage.input, output_tokens: reply.usage.output },
  }),

  streamError: (message) => ({
    type: "error",
    sequence_number: 1,
    error: { type: "server_error", code: "server_error", message, param: null },
  }),
};

function readItem(item) {
  const { type, call_id: id, name, content } = item;
  if (type === "function_call_output")
    return { role: "tool", type: "result", id, text: item.output };
  if (type === "function_call") {
    return { role: "assistant", type: "call", id, name, args: JSON.parse(item.arguments) };
  }
  if (type === "reasoning") {
    const text = item.summary.map((part) => part.text).join("");
    return { role: "assistant", type, text, signature: item.encrypted_content };
  }
  const role = item.role === "developer" ? "system" : item.role;
  const parts = typeof content === "string" ? [{ text: content }] : content;
  return parts.map(({ text, image_url }) => ({
    role,
    type: image_url ? "file" : "text",
    text: text ?? image_url,
  }));
}

function itemsOf({ reasoning, text, calls }) {
  return [
    ...(reasoning ? [reasoningItem(reasoning)] : []),
    ...(text ? [messageItem(text)] : []),
    ...calls.map(callItem),
  ];
}

function reasoningItem(text) {
  const summary = [{ type: "summary_text", text }];
  const pieces = deltasOf("reasoning_summary_text", text);
  return {
    item: {
      type: "reasoning",
      id: `rs_${text.length}`,
      encrypted_content: signatureOf(text),
      summary,
    },
    deltas: [
      { type: "response.reasoning_summary_part.added" },
      ...pieces,
      { type: "response.reasoning_summary_part.done" },
    ],
  };
}

function messageItem(text) {
  const content = [{ type: "output_text", text, annotations: [] }];
  return {
    item: { type: "message", id: "msg_1", role: "assistant", content },
    deltas: deltasOf("output_text", text),
  };
}

function callItem({ id, name, json }) {
  const call = { call_id: id, name, arguments: json, status: "completed" };
  return {
    item: { type: "function_call", id: `fc_${id}`, ...call },
    deltas: deltasOf("function_call_arguments", json),
  };
}

function deltasOf(kind, text) {
  return piecesOf(text).map((delta) => ({ type: `response.${kind}.delta`, delta }));
}
