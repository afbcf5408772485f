/** Puts the branch's files into a prompt that refers to them. */
import type {
  LanguageModelV4FilePart,
  LanguageModelV4TextPart,
  LanguageModelV4ToolResultPart,
} from "@ai-sdk/provider";
import { CONTENT_URI_PREFIX } from "../../protocol/content.js";
import type { Prompt } from "../../protocol/models.js";
import type { Files } from "../door/files.js";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const SEEN_AS_IS = [...IMAGE_TYPES, "application/pdf"];
const READ_AS_TEXT = /^text\/|^application\/(json|xml|yaml|x-ndjson)/;
const MAX_MEDIA_BYTES = 20 * 2 ** 20;
const MAX_TEXT_BYTES = 64 * 1024;

type Part = LanguageModelV4FilePart | LanguageModelV4TextPart;

export async function withFiles(prompt: Prompt, files: Files): Promise<Prompt> {
  const resolved: unknown[] = [];
  for (const message of prompt) {
    const { content } = message;
    const hasNone = typeof content === "string" || !content.some(mayHoldFile);
    resolved.push(hasNone ? message : { ...message, content: await resolveAll(content, files) });
  }
  return resolved as Prompt;
}

/** The note gives the id, so that the model can hand any file to a tool. */
export function noteOn(id: string, files: Files): LanguageModelV4TextPart {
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

function mayHoldFile(part: { type: string }): boolean {
  return isFile(part) || itemsOf(part) !== undefined;
}

function isFile(part: { type: string }): part is LanguageModelV4FilePart {
  return part.type === "file" || part.type === "reasoning-file";
}

/** The items of a tool result that has several kinds of content. */
function itemsOf(part: { type: string }): { type: string }[] | undefined {
  const { output } = part as Partial<LanguageModelV4ToolResultPart>;
  return output?.type === "content" ? output.value : undefined;
}

async function resolveAll(parts: { type: string }[], files: Files): Promise<object[]> {
  const resolved: object[] = [];
  for (const part of parts) {
    const items = itemsOf(part);
    if (items) {
      const output = { type: "content", value: await resolveAll(items, files) };
      resolved.push({ ...part, output });
    } else resolved.push(...(isFile(part) ? await resolve(part, files) : [part]));
  }
  return resolved;
}

async function resolve(part: LanguageModelV4FilePart, files: Files): Promise<Part[]> {
  if (part.data.type !== "url") return [part];
  const url = String(part.data.url);
  if (url.startsWith(CONTENT_URI_PREFIX)) {
    return showStored(url.slice(CONTENT_URI_PREFIX.length), part, files);
  }
  return [{ ...part, data: { type: "url", url: new URL(url), originalUrl: url } }];
}

/** An image or PDF is shown as it is, a text file is quoted, and anything else is only named. */
async function showStored(
  id: string,
  part: LanguageModelV4FilePart,
  files: Files,
): Promise<Part[]> {
  const { contentType = "", sizeBytes = 0, name } = files.find(id) ?? {};
  const isMedia = SEEN_AS_IS.includes(contentType) && sizeBytes <= MAX_MEDIA_BYTES;
  if (!isMedia) return [{ type: "text", text: await quoteStored(id, files) }];

  const note = noteOn(id, files);
  const read = await files.read(id).catch(() => undefined);
  if (!read) return [note];
  const data = { type: "data", data: read.bytes } as const;
  return [note, { ...part, data, mediaType: contentType, filename: name }];
}

/** The note on a file, and after it the start of its text, if it is text. */
export async function quoteStored(id: string, files: Files): Promise<string> {
  const note = noteOn(id, files).text;
  if (!READ_AS_TEXT.test(files.find(id)?.contentType ?? "")) return note;
  const read = await files.read(id).catch(() => undefined);
  if (!read) return note;
  const text = new TextDecoder().decode(read.bytes.subarray(0, MAX_TEXT_BYTES));
  const rest = read.bytes.length > MAX_TEXT_BYTES ? "\n[The rest of the file is left out.]" : "";
  return `${note}\n${text}${rest}`;
}
