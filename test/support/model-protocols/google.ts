/** Google's Gemini, which signs its tool calls and wants the signatures back. */
import { piecesOf, signatureOf } from "./history.js";

export const google = {
  path: /:(streamG|g)enerateContent/,

  read({ systemInstruction, contents, tools }, url) {
    const system = { role: "system", parts: systemInstruction?.parts ?? [] };
    const calls = contents.flatMap(({ parts }) => parts).filter((part) => part.functionCall);
    const isSigned = (call) => call.thoughtSignature === signatureOf(call.functionCall.name);
    return {
      isStream: url.includes("stream"),
      parts: [system, ...contents].flatMap(({ role, parts }) =>
        parts.map((part) => readPart(role === "model" ? "assistant" : role, part)),
      ),
      tools: tools?.[0].functionDeclarations.map(({ name }) => name) ?? [],
      problem: calls.every(isSigned) ? undefined : "A call lacks its thought signature.",
    };
  },

  events: (reply) => ({
    content: partsOf(reply).map((part) => ({ candidates: [{ content: contentOf([part]) }] })),
    ending: [finished(reply, [{ text: "" }])],
  }),

  whole: (reply) => finished(reply, partsOf(reply)),
};

function readPart(role, { text, functionCall: call, functionResponse: result }) {
  if (call) return { role, type: "call", ...call };
  if (!result) return { role, type: "text", text };
  const { content } = result.response;
  const shown = typeof content === "string" ? content : JSON.stringify(content);
  return { role: "tool", type: "result", id: result.id, text: shown };
}

function partsOf({ reasoning, text, calls }) {
  return [
    ...piecesOf(reasoning).map((piece) => ({ text: piece, thought: true })),
    ...piecesOf(text).map((piece) => ({ text: piece })),
    ...calls.map(({ id, name, json }) => ({
      functionCall: { id, name, args: JSON.parse(json) },
      thoughtSignature: signatureOf(name),
    })),
  ];
}

const contentOf = (parts) => ({ role: "model", parts });

function finished({ refuses, usage }, parts) {
  return {
    candidates: [{ content: contentOf(parts), finishReason: refuses ? "SAFETY" : "STOP" }],
    usageMetadata: { promptTokenCount: usage.input, candidatesTokenCount: usage.output },
  };
}
