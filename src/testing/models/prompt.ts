/** Reads a prompt as the strictest provider would. */
import type { LanguageModelV4CallOptions, LanguageModelV4Message } from "@ai-sdk/provider";
import type { Prompt } from "../../protocol/models.js";
import type { ModelCall } from "./script.js";

export function describeCall(alias: string, options: LanguageModelV4CallOptions): ModelCall {
  const { prompt, tools = [], toolChoice } = options;
  const textOf = (role: string): string[] =>
    prompt.filter((message) => message.role === role).map(messageText);
  const results = partsOf(prompt.at(-1)).filter((part) => part.type === "tool-result");
  return {
    alias,
    system: textOf("system").join("\n"),
    text: textOf("user").at(-1) ?? "",
    messages: prompt,
    toolResults: results.map(({ toolName: name, output }) => ({
      name,
      result: "value" in output ? output.value : output,
    })),
    tools: toolChoice?.type === "none" ? [] : tools.filter((tool) => tool.type === "function"),
  };
}

/** Why a provider would refuse this history, if one would. */
export function historyProblem(prompt: Prompt): string | undefined {
  const first = prompt.findIndex(({ role }) => role !== "system");
  if (prompt[first]?.role !== "user") return "it does not start with a user message";

  const callIds = new Set<string>();
  const unanswered = new Set<string>();
  for (const [index, message] of prompt.entries()) {
    const which = `message ${index + 1} (${message.role})`;
    const parts = partsOf(message);
    if (message.role === "system" && index > first) return `${which} is not at the start`;
    if (message.role !== "tool" && unanswered.size > 0) break;
    if (parts.length === 0) return `${which} is empty`;
    for (const part of parts) {
      if (part.type === "text" && part.text.trim() === "") return `${which} has blank text`;
      if (part.type === "tool-call") {
        if (callIds.has(part.toolCallId)) return `${which} reuses the id "${part.toolCallId}"`;
        callIds.add(part.toolCallId);
        unanswered.add(part.toolCallId);
      } else if (part.type === "tool-result" && !unanswered.delete(part.toolCallId)) {
        return `${which} has a result for "${part.toolCallId}", which is not an open tool call`;
      }
    }
  }
  const [open] = unanswered;
  if (open !== undefined) return `the tool call "${open}" is not followed by its result`;
  return prompt.at(-1)!.role === "assistant" ? "it ends with an assistant message" : undefined;
}

type Part = Exclude<LanguageModelV4Message["content"], string>[number];

function partsOf(message: LanguageModelV4Message | undefined): Part[] {
  const content = message?.content ?? [];
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

function messageText(message: LanguageModelV4Message): string {
  return partsOf(message)
    .map((part) => (part.type === "text" ? part.text : ""))
    .join("");
}
