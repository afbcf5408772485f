/** Files in and out. Whatever a file holds, it must never run as a page of this server. */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Download } from "../engine/contents.js";
import { MAX_FILE_BYTES } from "../engine/door/files.js";
import { readBytes } from "./body.js";
import { HttpError } from "./problem.js";

const FORM_OVERHEAD_BYTES = 64 * 1024;
/** Browsers show these without running anything. All else is a download. */
const SHOWN_INLINE =
  /^(image\/(png|jpeg|gif|webp|avif)|audio\/[\w-]+|video\/[\w-]+|text\/plain)(;|$)/;

export async function readUpload(
  request: IncomingMessage,
): Promise<{ name: string; type: string; bytes: Uint8Array }> {
  const body = await readBytes(request, MAX_FILE_BYTES + FORM_OVERHEAD_BYTES);
  const headers = { "content-type": request.headers["content-type"] ?? "" };
  const form = await new Response(body, { headers }).formData().catch(() => undefined);
  const file = form?.get("file");
  if (!(file instanceof Blob)) {
    const message = 'Send the file as multipart/form-data, in a field named "file".';
    throw new HttpError(400, "InvalidUpload", message);
  }
  return { name: file.name, type: file.type, bytes: new Uint8Array(await file.arrayBuffer()) };
}

/** Only a signed link may be cached: a file's own URL must ask for credentials every time. */
export function allowCaching(response: ServerResponse): void {
  response.setHeader("cache-control", "private, max-age=300");
  // Or else a script would be given the copy that an <img> got, which has no CORS headers.
  response.setHeader("vary", "Origin");
}

export function sendDownload(response: ServerResponse, { content, bytes }: Download): void {
  const { contentType, name } = content;
  const disposition = SHOWN_INLINE.test(contentType) ? "inline" : "attachment";
  const encoded = encodeURIComponent(name).replace(
    /['()*]/g,
    (c) => `%${c.charCodeAt(0).toString(16)}`,
  );
  response.writeHead(200, {
    "content-type": contentType,
    "content-length": bytes.length,
    "content-disposition": `${disposition}; filename*=UTF-8''${encoded}`,
    "content-security-policy": "sandbox; default-src 'none'",
  });
  response.end(bytes);
}
