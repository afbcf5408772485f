/**
 * Turns a transcript into a prompt that a strict provider accepts: it starts and ends with the user
 * or a tool, has no empty message, and follows each tool call at once with its result.
 */
import type {
  JSONValue,
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import type { AIContent, ToolResultContent } from "../../protocol/content.js";
import type { Prompt, ToolOutcome } from "../../protocol/models.js";
import type { Files } from "../door/files.js";
import { attachmentOf } from "../log/attachments.js";
import { noteOn } from "./attachments.js";
import type { RecalledMessage } from "./recollection.js";

type Result = Extract<AIContent, { $type: "functionResult" }>;
type PartOf<Role> = Extract<LanguageModelV3Message, { role: Role }>["content"][number];

export interface PromptStyle {
  files: Files;
  /** Whether earlier messages' files are shown, or only named. */
  showsOldFiles: boolean;
  maxResultChars: number;
}

export function toStrictPrompt(
  before: Prompt,
  messages: RecalledMessage[],
  style: PromptStyle,
): Prompt {
  const results = new Map<string, Result>();
  for (const { contents } of messages) {
    for (const part of contents)
      if (part.$type === "functionResult") results.set(part.callId, part);
  }
  const latest = messages.findLast(({ role }) => role === "user");

  const prompt = [...before];
  for (const message of messages) {
    if (message.role === "assistant") {
      prompt.push(...assistantMessages(message, results, style));
    } else {
      const showsFiles = style.showsOldFiles || message === latest;
      const content = message.contents.flatMap((part) =>
        userPart(part, message, showsFiles, style.files),
      );
      if (content.length > 0) prompt.push({ role: "user", content });
    }
  }

  const first = prompt.findIndex(({ role }) => role !== "system");
  if (prompt[first]?.role === "assistant")
    prompt.splice(first, 0, userText("[The conversation begins.]"));
  const last = prompt.at(-1)?.role;
  return last === "user" || last === "tool" ? prompt : [...prompt, userText("[Please go on.]")];
}

export function userText(text: string): LanguageModelV3Message {
  return { role: "user", content: [{ type: "text", text }] };
}

/** Some providers take system messages only at the start, so a later one is quoted by the user. */
function userPart(
  part: AIContent,
  { role }: RecalledMessage,
  showsFiles: boolean,
  files: Files,
): PartOf<"user">[] {
  const attachment = attachmentOf(part);
  if (attachment && part.$type === "uri") {
    return [
      showsFiles
        ? { type: "file", data: part.uri, mediaType: attachment.contentType }
        : noteOn(attachment.id, files),
    ];
  }
  if (part.$type !== "text" || part.text.trim() === "") return [];
  return [{ type: "text", text: role === "user" ? part.text : `[A ${role} message] ${part.text}` }];
}

function assistantMessages(
  { contents }: RecalledMessage,
  results: Map<string, Result>,
  style: PromptStyle,
): Prompt {
  const content = contents.flatMap((part) => assistantPart(part, style.files));
  if (content.every(({ type }) => type === "reasoning")) return [];
  const answers = content
    .filter((part) => part.type === "tool-call")
    .map(({ toolCallId, toolName }): PartOf<"tool"> => {
      const output = outputOf(results.get(toolCallId), style.maxResultChars);
      return { type: "tool-result", toolCallId, toolName, output };
    });
  const message = { role: "assistant", content } as const;
  return answers.length > 0 ? [message, { role: "tool", content: answers }] : [message];
}

function assistantPart(part: AIContent, files: Files): PartOf<"assistant">[] {
  const optionsOf = (json: unknown): SharedV3ProviderOptions | undefined =>
    typeof json === "string" ? (JSON.parse(json) as SharedV3ProviderOptions) : undefined;
  switch (part.$type) {
    case "text":
      return part.text.trim() === "" ? [] : [{ type: "text", text: part.text }];
    case "reasoning":
      // Only reasoning that the provider has signed can be shown to it again.
      return part.protectedData
        ? [{ type: "reasoning", text: part.text, providerOptions: optionsOf(part.protectedData) }]
        : [];
    case "functionCall": {
      const providerOptions = optionsOf(part.additionalProperties?.protectedData);
      return [
        {
          type: "tool-call",
          toolCallId: part.callId,
          toolName: part.name,
          input: part.arguments ?? {},
          providerOptions,
        },
      ];
    }
    default: {
      const attachment = attachmentOf(part);
      return attachment ? [noteOn(attachment.id, files)] : [];
    }
  }
}

function outputOf(part: Result | undefined, maxChars: number): LanguageModelV3ToolResultOutput {
  if (!part) return { type: "error-text", value: "This call has no result yet." };
  const status = part.additionalProperties?.status as ToolOutcome["status"];
  const { result = null } = part;
  const cut = (text: string): string =>
    text.length > maxChars
      ? `${text.slice(0, maxChars).replace(/\p{Cs}$/u, "")}\n[The rest is left out.]`
      : text;
  if (status === "content" && (result as ToolResultContent[]).length > 0) {
    const value = (result as ToolResultContent[]).map((item) => {
      const isImage =
        item.type === "binary" && item.data && /^image\/(png|jpeg|gif|webp)$/.test(item.mimeType);
      if (isImage)
        return { type: "image-data" as const, data: item.data!, mediaType: item.mimeType };
      const shown =
        item.type === "binary"
          ? { ...item, data: undefined }
          : item.type === "json"
            ? item.value
            : item.text;
      return { type: "text" as const, text: cut(textOf(shown)) };
    });
    return { type: "content", value };
  }
  const text = textOf(result);
  if (status && status !== "content") return { type: "error-text", value: cut(text) };
  const isText = typeof result === "string" || text.length > maxChars;
  return isText ? { type: "text", value: cut(text) } : { type: "json", value: result as JSONValue };
}

function textOf(value: unknown): string {
  return (typeof value === "string" ? value : JSON.stringify(value)) || "(nothing)";
}
