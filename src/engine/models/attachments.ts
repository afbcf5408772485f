/** Puts the branch's files into a prompt that refers to them. */
import type { LanguageModelV3FilePart, LanguageModelV3TextPart } from "@ai-sdk/provider";
import { CONTENT_URI_PREFIX } from "../../protocol/content.js";
import type { Prompt } from "../../protocol/models.js";
import type { Files } from "../door/files.js";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const SEEN_AS_IS = [...IMAGE_TYPES, "application/pdf"];
const READ_AS_TEXT = /^text\/|^application\/(json|xml|yaml|x-ndjson)/;
const MAX_MEDIA_BYTES = 20 * 2 ** 20;
const MAX_TEXT_BYTES = 64 * 1024;

type Part = LanguageModelV3FilePart | LanguageModelV3TextPart;

export async function withFiles(prompt: Prompt, files: Files): Promise<Prompt> {
  const resolved: Prompt = [];
  for (const message of prompt) {
    if (message.role !== "user" || message.content.every(({ type }) => type !== "file")) {
      resolved.push(message);
      continue;
    }
    const content: Part[] = [];
    for (const part of message.content) {
      content.push(...(part.type === "file" ? await resolve(part, files) : [part]));
    }
    resolved.push({ ...message, content });
  }
  return resolved;
}

/** The note gives the id, so that the model can hand any file to a tool. */
export function noteOn(id: string, files: Files): LanguageModelV3TextPart {
  const file = files.find(id);
  if (!file) return { type: "text", text: "[A file was attached here, and has been deleted.]" };
  const facts = [
    JSON.stringify(file.name),
    file.contentType,
    `${file.sizeBytes} bytes`,
    `id ${id}`,
  ];
  return { type: "text", text: `[Attached: ${facts.join(", ")}]` };
}

async function resolve(part: LanguageModelV3FilePart, files: Files): Promise<Part[]> {
  const data = part.data as string;
  if (/^https?:\/\//.test(data)) return [{ ...part, data: new URL(data) }];
  if (!data.startsWith(CONTENT_URI_PREFIX)) return [part];
  return showStored(data.slice(CONTENT_URI_PREFIX.length), part, files);
}

/** An image or PDF is shown as it is, a text file is quoted, and anything else is only named. */
async function showStored(
  id: string,
  part: LanguageModelV3FilePart,
  files: Files,
): Promise<Part[]> {
  const note = noteOn(id, files);
  const { contentType = "", sizeBytes = 0, name } = files.find(id) ?? {};
  const isMedia = SEEN_AS_IS.includes(contentType) && sizeBytes <= MAX_MEDIA_BYTES;
  if (!isMedia && !READ_AS_TEXT.test(contentType)) return [note];

  const read = await files.read(id).catch(() => undefined);
  if (!read) return [note];
  if (isMedia) return [note, { ...part, data: read.bytes, mediaType: contentType, filename: name }];

  const text = new TextDecoder().decode(read.bytes.subarray(0, MAX_TEXT_BYTES));
  const rest = sizeBytes > MAX_TEXT_BYTES ? "\n[The rest of the file is left out.]" : "";
  return [{ type: "text", text: `${note.text}\n${text}${rest}` }];
}
