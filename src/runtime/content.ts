/** A file's content, on its way to or from the server. */
import { type FilePart, type SentContent, sendAhead } from "../protocol/parts.js";
import { isBytes, toBase64 } from "./bytes.js";
import type { Effects } from "./effects.js";

/** A copy of what was given to `method`, since its caller may change that while it is being sent. */
export function copyContent(content: unknown, method: string): Uint8Array {
  if (typeof content === "string") return new TextEncoder().encode(content);
  if (!isBytes(content)) throw new TypeError(`${method} takes a string or a Uint8Array.`);
  return new Uint8Array(content instanceof Uint8Array ? content : content.slice(0));
}

export function sendContent(effects: Effects, bytes: Uint8Array): Promise<SentContent> {
  return sendAhead(bytes, toBase64, (data) => effects.call({ kind: "part", data }));
}

export async function receiveContent(
  first: FilePart,
  readFrom: (offset: number) => Promise<{ data: string }>,
): Promise<Uint8Array<ArrayBuffer>> {
  const bytes = new Uint8Array(first.sizeBytes);
  let offset = 0;
  for (let { data } = first; ; { data } = await readFrom(offset)) {
    const piece = Uint8Array.fromBase64(data);
    bytes.set(piece, offset);
    offset += piece.length;
    if (offset === bytes.length) return bytes;
  }
}
