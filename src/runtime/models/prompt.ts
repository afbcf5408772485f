/** Turns the messages that an author passes into a prompt that can cross to the server as JSON. */
import type { SharedV4FileData } from "@ai-sdk/provider";
import { CONTENT_URI_PREFIX } from "../../protocol/content.js";
import type { ModelOptions, Prompt } from "../../protocol/models.js";
import type { FileData, MessagePart, ModelMessage, ModelSettings } from "../../sdk/models.js";
import { isBytes, toBase64 } from "../bytes.js";

const DATA_URL = /^data:([^;,]+)[^,]*;base64,/;
const URL_SCHEME = /^[a-z][\w+.-]{0,30}:/i;

interface FileFields {
  data: { type: string; data?: string; url?: string };
  /** Only where the file itself says. */
  mediaType?: string;
}

const SETTINGS = [
  "maxOutputTokens",
  "temperature",
  "topP",
  "frequencyPenalty",
  "presencePenalty",
  "stopSequences",
  "reasoning",
  "providerOptions",
] as const;

/** Providers refuse an empty text or message, so those are left out. */
export function toPrompt(messages: readonly ModelMessage[]): Prompt {
  if (!Array.isArray(messages)) throw new TypeError("messages must be a list.");
  return messages.map(toMessage).filter(({ content }) => content.length > 0);
}

function toMessage(message: ModelMessage & ModelSettings): Prompt[number] {
  const { role, content, attachments = [], providerOptions } = message;
  if (role === "system") return { role, content: content as string, providerOptions };
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const files = role === "user" ? attachments.map((data) => ({ type: "file", data })) : [];
  const all = [...parts, ...files] as MessagePart[];
  const kept = all.filter((part) => part.type !== "text" || part.text.trim() !== "");
  return { role, content: kept.map(toPart), providerOptions } as Prompt[number];
}

export function systemPrompt(...texts: (string | undefined)[]): Prompt {
  const content = texts.filter(Boolean).join("\n\n");
  return content === "" ? [] : [{ role: "system", content }];
}

export function samplingOf(settings: ModelSettings): Omit<ModelOptions, "prompt"> {
  return Object.fromEntries(SETTINGS.map((name) => [name, settings[name]]));
}

function toPart(part: MessagePart | { type: "reasoning-file"; data: FileData }): unknown {
  switch (part.type) {
    case "file":
    case "reasoning-file":
      return { ...part, ...fileFields(part.data) };
    case "image": {
      const { image, ...rest } = part;
      return { ...rest, type: "file", mediaType: part.mediaType ?? "image", ...fileFields(image) };
    }
    case "tool-result": {
      const { type, value } = part.output as { type: string; value: MessagePart[] };
      return type === "content" ? { ...part, output: { type, value: value.map(toPart) } } : part;
    }
    default:
      return part;
  }
}

/** It also takes the AI SDK's tagged data. A provider finds an image's exact type by itself. */
export function fileFields(file: FileData | SharedV4FileData): FileFields {
  if (isBytes(file)) return { data: { type: "data", data: toBase64(file) } };
  if (typeof file === "string" || file instanceof URL) return fieldsOfText(String(file));
  if ("id" in file) {
    return {
      data: { type: "url", url: CONTENT_URI_PREFIX + file.id },
      mediaType: file.contentType,
    };
  }
  if (file.type === "data") return fileFields(file.data);
  return file.type === "url" ? fileFields(file.originalUrl ?? file.url) : { data: file };
}

function fieldsOfText(text: string): FileFields {
  const header = DATA_URL.exec(text);
  if (header) {
    return { data: { type: "data", data: text.slice(header[0].length) }, mediaType: header[1] };
  }
  return {
    data: URL_SCHEME.test(text) ? { type: "url", url: text } : { type: "data", data: text },
  };
}
