/** OpenAI's Chat Completions, which compatible servers speak too. */
import { piecesOf } from "./history.js";

export const chat = {
  path: /\/chat\/completions$/,

  read: (body) => ({
    isStream: body.stream,
    parts: body.messages.flatMap(readMessage),
    tools: body.tools?.map((tool) => tool.function.name) ?? [],
    problem: body.tools?.length === 0 ? "tools is empty." : undefined,
  }),

  events(reply) {
    const chunk = (delta, finish_reason = null) => ({
      id: "chatcmpl-1",
      created: 1,
      choices: [{ index: 0, delta, finish_reason }],
    });
    const callChunks = reply.calls.flatMap(({ id, name, json }, index) => [
      { index, id, type: "function", function: { name, arguments: "" } },
      { index, function: { arguments: json.slice(0, 3) } },
      { index, function: { arguments: json.slice(3) } },
    ]);
    return {
      content: [
        chunk({ role: "assistant", content: "" }),
        ...piecesOf(reply.reasoning).map((reasoning_content) => chunk({ reasoning_content })),
        ...piecesOf(reply.text).map((content) => chunk({ content })),
        ...callChunks.map((call) => chunk({ tool_calls: [call] })),
      ],
      ending: [chunk({}, finishOf(reply)), { choices: [], usage: usageOf(reply) }, "[DONE]"],
    };
  },

  whole(reply) {
    const tool_calls = reply.calls.map(({ id, name, json }) => {
      return { id, type: "function", function: { name, arguments: json } };
    });
    const { text: content = null, reasoning: reasoning_content } = reply;
    const message = { role: "assistant", content, reasoning_content, tool_calls };
    const choices = [{ index: 0, message, finish_reason: finishOf(reply) }];
    return { id: "chatcmpl-1", choices, usage: usageOf(reply) };
  },

  streamError: (message) => ({ error: { message, type: "server_error" } }),
};

function readMessage({ role, content, tool_calls = [], tool_call_id: id }) {
  if (role === "tool") return [{ role, type: "result", id, text: content }];
  const calls = tool_calls.map(({ id, function: { name, arguments: json } }) => {
    return { role, type: "call", id, name, args: JSON.parse(json) };
  });
  if (!content && calls.length > 0) return calls;
  const items =
    content?.length && Array.isArray(content) ? content : [{ text: `${content ?? ""}` }];
  const parts = items.map(({ text, image_url, file }) => {
    if (text !== undefined) return { role, type: "text", text };
    return { role, type: "file", text: image_url?.url ?? file.file_data };
  });
  return [...parts, ...calls];
}

function finishOf({ refuses, calls }) {
  if (refuses) return "content_filter";
  return calls.length > 0 ? "tool_calls" : "stop";
}

function usageOf({ usage }) {
  if (!usage) return undefined;
  const prompt_tokens_details = { cached_tokens: usage.cached };
  return { prompt_tokens: usage.input, completion_tokens: usage.output, prompt_tokens_details };
}
