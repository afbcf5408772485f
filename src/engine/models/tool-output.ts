/** A stored tool result, as the model is shown it. */
import type { JSONValue, LanguageModelV4ToolResultOutput } from "@ai-sdk/provider";
import type { AIContent, ToolResultContent } from "../../protocol/content.js";
import type { ToolOutcome } from "../../protocol/models.js";
import { shortened } from "../../protocol/text.js";
import { IMAGE_TYPES } from "./attachments.js";

export type StoredResult = Extract<AIContent, { $type: "functionResult" }>;

type Output = LanguageModelV4ToolResultOutput;
type OutputItem = Extract<Output, { type: "content" }>["value"][number];

export function toolOutputOf(stored: StoredResult | undefined, maxChars: number): Output {
  if (!stored) return { type: "error-text", value: "This call has no result." };
  const status = stored.additionalProperties?.status as ToolOutcome["status"];
  const { result = null } = stored;
  if (status === "content") {
    const value = (result as ToolResultContent[]).map((item) => itemOf(item, maxChars));
    return value.length > 0 ? { type: "content", value } : { type: "text", value: textOf("") };
  }

  const text = textOf(result);
  if (status) return { type: "error-text", value: shortened(text, maxChars) };
  if (typeof result !== "string" && text.length <= maxChars) {
    return { type: "json", value: result as JSONValue };
  }
  return { type: "text", value: shortened(text, maxChars) };
}

function itemOf(item: ToolResultContent, maxChars: number): OutputItem {
  const asText = (value: unknown): OutputItem => ({
    type: "text",
    text: shortened(textOf(value), maxChars),
  });
  if (item.type === "text") return asText(item.text);
  if (item.type === "json") return asText(item.value);
  const { data, ...description } = item;
  if (!data || !IMAGE_TYPES.includes(item.mimeType)) return asText(description);
  return { type: "file", data: { type: "data", data }, mediaType: item.mimeType };
}

/** Providers refuse an empty text. */
function textOf(value: unknown): string {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null);
  return text.trim() === "" ? "(nothing)" : text;
}
