/** Turns the messages that an author passes into a prompt that can cross to the server as JSON. */
import { CONTENT_URI_PREFIX } from "../../protocol/content.js";
import type { ModelOptions, Prompt } from "../../protocol/models.js";
import type { FileData, MessagePart, ModelMessage, ModelSettings } from "../../sdk/models.js";
import { isBytes, toBase64 } from "../bytes.js";

const DATA_URL = /^data:([^;,]+)[^,]*;base64,/;

/** How the base64 of each kind of image starts. */
const IMAGE_SIGNATURES = { iVBOR: "png", R0lGOD: "gif", UklGR: "webp", "/9j/": "jpeg" };

const SETTINGS = [
  "maxOutputTokens",
  "temperature",
  "topP",
  "frequencyPenalty",
  "presencePenalty",
  "stopSequences",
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

function toPart(part: MessagePart): unknown {
  if (part.type === "file") return { ...part, ...fileFields(part.data, part.mediaType) };
  if (part.type !== "image") return part;
  const { image, ...rest } = part;
  return { ...rest, type: "file", ...fileFields(image, part.mediaType ?? "image/*") };
}

function fileFields(
  file: FileData,
  mediaType: string | undefined,
): { data: string; mediaType?: string } {
  if (typeof file === "object" && "id" in file) {
    return { data: CONTENT_URI_PREFIX + file.id, mediaType: file.contentType };
  }
  const text = isBytes(file) ? toBase64(file) : String(file);
  const header = DATA_URL.exec(text);
  if (header) return { data: text.slice(header[0].length), mediaType: header[1] };
  if (mediaType !== "image/*") return { data: text, mediaType };
  const kind = Object.entries(IMAGE_SIGNATURES).find(([start]) => text.startsWith(start))?.[1];
  return { data: text, mediaType: kind ? `image/${kind}` : mediaType };
}
