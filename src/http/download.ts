/** Sends files. Whatever one holds, it must never run as a page of this server. */
import type { ServerResponse } from "node:http";
import type { Contents, Download } from "../engine/contents.js";
import type { StoredFile } from "../engine/log/records.js";
import { HttpError } from "./problem.js";

/** Browsers show these without running anything. All else is a download. */
const SHOWN_INLINE =
  /^(image\/(png|jpeg|gif|webp|avif)|audio\/[\w-]+|video\/[\w-]+|text\/plain)(;|$)/;

type Range = { start: number; end: number };

/** Only a signed link may be cached: a file's own URL must ask for credentials every time. */
export async function sendFile(
  response: ServerResponse,
  contents: Contents,
  file: StoredFile,
  { mayBeCached = false } = {},
): Promise<void> {
  const range = wantedRange(response, file.sizeBytes);
  const bytes = await contents.read(file, range);
  response.setHeader("accept-ranges", "bytes");
  if (range) {
    response.statusCode = 206;
    response.setHeader("content-range", `bytes ${range.start}-${range.end - 1}/${file.sizeBytes}`);
  }
  if (mayBeCached) {
    response.setHeader("cache-control", "private, max-age=300");
    // Or else a script would be given the copy that an <img> got, which has no CORS headers.
    response.setHeader("vary", "Origin");
  }
  sendDownload(response, { content: file, bytes });
}

export function sendDownload(response: ServerResponse, { content, bytes }: Download): void {
  const { contentType, name } = content;
  const disposition = SHOWN_INLINE.test(contentType) ? "inline" : "attachment";
  const encoded = encodeURIComponent(name).replace(
    /['()*]/g,
    (c) => `%${c.charCodeAt(0).toString(16)}`,
  );
  response.writeHead(response.statusCode, {
    "content-type": contentType,
    "content-length": bytes.length,
    "content-disposition": `${disposition}; filename*=UTF-8''${encoded}`,
    "content-security-policy": "sandbox; default-src 'none'",
  });
  response.end(bytes);
}

/**
 * A player asks for one range as it seeks. RFC 9110 lets any other `Range` be answered with the
 * whole file. So must `If-Range` be, since no file is sent with a validator that it could match.
 */
function wantedRange(response: ServerResponse, size: number): Range | undefined {
  const { range = "", "if-range": condition } = response.req.headers;
  const [, first = "", last = ""] = /^bytes=(\d*)-(\d*)$/i.exec(range) ?? [];
  if (first + last === "" || condition !== undefined || size === 0) return undefined;

  const isSuffix = first === "";
  const start = isSuffix ? Math.max(0, size - Number(last)) : Number(first);
  const end = isSuffix || last === "" ? size : Math.min(size, Number(last) + 1);
  if (start < end) return { start, end };
  response.setHeader("content-range", `bytes */${size}`);
  const message = `The file has ${size} bytes, and none of them is in that range.`;
  throw new HttpError(416, "RangeNotSatisfiable", message);
}
