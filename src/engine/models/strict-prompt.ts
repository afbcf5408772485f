/**
 * Turns a transcript into a prompt that a strict provider accepts: it starts and ends with the user
 * or a tool, has no empty message, and follows each tool call at once with its result.
 */
import type { LanguageModelV4Message, SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { AIContent } from "../../protocol/content.js";
import type { Prompt } from "../../protocol/models.js";
import { wellFormed } from "../../protocol/text.js";
import type { Files } from "../door/files.js";
import { attachmentOf } from "../log/attachments.js";
import { noteOn } from "./attachments.js";
import type { RecalledMessage } from "./recollection.js";
import { type StoredResult, toolOutputOf } from "./tool-output.js";

type PartOf<Role> = Extract<LanguageModelV4Message, { role: Role }>["content"][number];

export interface PromptStyle {
  files: Files;
  /** Whether earlier messages' files are shown, or only named. */
  showsOldFiles: boolean;
  maxResultChars: number;
}

/** `before` comes ahead of the messages, and any system messages in it go first. */
export function toStrictPrompt(
  before: Prompt,
  messages: RecalledMessage[],
  style: PromptStyle,
): Prompt {
  const results = resultsIn(messages);
  const latest = messages.findLast(({ role }) => role === "user");
  const conversation = [
    ...before.filter(({ role }) => role !== "system"),
    ...messages.flatMap((message) =>
      message.role === "assistant"
        ? assistantMessages(message, results, style)
        : userMessages(message, style.showsOldFiles || message === latest, style.files),
    ),
  ];

  if (conversation[0]?.role === "assistant") {
    conversation.unshift(userText("[The conversation begins.]"));
  }
  const last = conversation.at(-1)?.role;
  if (last !== "user" && last !== "tool") conversation.push(userText("[Please go on.]"));
  return [...before.filter(({ role }) => role === "system"), ...conversation];
}

export function userText(text: string): LanguageModelV4Message {
  return { role: "user", content: [{ type: "text", text }] };
}

function resultsIn(messages: RecalledMessage[]): Map<string, StoredResult> {
  const parts = messages.flatMap(({ contents }) => contents);
  const results = parts.filter((part) => part.$type === "functionResult");
  return new Map(results.map((result) => [result.callId, result]));
}

/** Some providers take system messages only at the start, so a later one is quoted by the user. */
function userMessages(
  { role, contents }: RecalledMessage,
  showsFiles: boolean,
  files: Files,
): Prompt {
  const label = role === "user" ? "" : `[A ${role} message] `;
  const content = contents.flatMap((part): PartOf<"user">[] => {
    if (part.$type === "text") return textParts(part.text, label);
    const attachment = attachmentOf(part);
    if (!attachment || part.$type !== "uri") return [];
    if (!showsFiles) return [noteOn(attachment.id, files)];
    const data = { type: "url", url: new URL(part.uri) } as const;
    return [{ type: "file", data, mediaType: attachment.contentType }];
  });
  return content.length > 0 ? [{ role: "user", content }] : [];
}

function assistantMessages(
  { contents }: RecalledMessage,
  results: Map<string, StoredResult>,
  style: PromptStyle,
): Prompt {
  const content = contents.flatMap((part) => assistantParts(part, style.files));
  if (content.every(({ type }) => type === "reasoning")) return [];
  const answers = content
    .filter((part) => part.type === "tool-call")
    .map(({ toolCallId, toolName }): PartOf<"tool"> => {
      const output = toolOutputOf(results.get(toolCallId), style.maxResultChars);
      return { type: "tool-result", toolCallId, toolName, output };
    });
  const message = { role: "assistant", content } as const;
  return answers.length > 0 ? [message, { role: "tool", content: answers }] : [message];
}

function assistantParts(part: AIContent, files: Files): PartOf<"assistant">[] {
  switch (part.$type) {
    case "text":
      return textParts(part.text);
    case "reasoning": {
      // Only reasoning that the provider has signed can be shown to it again.
      const providerOptions = optionsOf(part.protectedData);
      return providerOptions ? [{ type: "reasoning", text: part.text, providerOptions }] : [];
    }
    case "functionCall": {
      const { callId: toolCallId, name: toolName, arguments: input = {} } = part;
      const providerOptions = optionsOf(part.additionalProperties?.protectedData);
      return [{ type: "tool-call", toolCallId, toolName, input, providerOptions }];
    }
    default: {
      const attachment = attachmentOf(part);
      return attachment ? [noteOn(attachment.id, files)] : [];
    }
  }
}

function textParts(text: string, label = ""): { type: "text"; text: string }[] {
  return text.trim() === "" ? [] : [{ type: "text", text: label + wellFormed(text) }];
}

function optionsOf(protectedData: unknown): SharedV4ProviderOptions | undefined {
  if (typeof protectedData !== "string") return undefined;
  return JSON.parse(protectedData) as SharedV4ProviderOptions;
}
