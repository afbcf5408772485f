/** Takes the file out of a multipart form, a few milliseconds' worth at a time. */
import type { IncomingMessage } from "node:http";
import { setImmediate as nextPass } from "node:timers/promises";
import type { MultipartPart } from "@remix-run/multipart-parser";
import { MAX_FILE_BYTES } from "../engine/door/files.js";
import { readChunks } from "./body.js";
import { HttpError } from "./problem.js";

const MAX_FORM_BYTES = MAX_FILE_BYTES + 64 * 1024;
const LIMITS = { maxFileSize: MAX_FORM_BYTES, maxTotalSize: MAX_FORM_BYTES, maxParts: 100 };
const CHUNKS_PER_STEP = 16;

export async function readUpload(
  request: IncomingMessage,
): Promise<{ name: string; type: string | undefined; bytes: Uint8Array }> {
  const chunks = await readChunks(request, MAX_FORM_BYTES);
  const parts = await parseForm(request.headers["content-type"] ?? "", chunks).catch(() => []);
  const file = parts.find(({ name }) => name === "file");
  if (file?.filename === undefined) {
    const message =
      'Send the file as multipart/form-data, in a field named "file", ' +
      `among ${LIMITS.maxParts} at most.`;
    throw new HttpError(400, "InvalidUpload", message);
  }
  return {
    name: unescapeName(file.filename),
    type: file.headers["content-type"],
    bytes: file.bytes,
  };
}

async function parseForm(contentType: string, chunks: Buffer[]): Promise<MultipartPart[]> {
  const { MultipartParser, getMultipartBoundary } = await import("@remix-run/multipart-parser");
  const boundary = getMultipartBoundary(contentType);
  if (!boundary) return [];
  const parser = new MultipartParser(boundary, LIMITS);
  const parts: MultipartPart[] = [];
  for (const [index, chunk] of chunks.entries()) {
    parts.push(...parser.write(chunk));
    if ((index + 1) % CHUNKS_PER_STEP === 0) await nextPass();
  }
  parser.finish();
  return parts;
}

/** Browsers escape only these three, and not the percent sign itself. */
function unescapeName(name: string): string {
  return name.replace(/%(0A|0D|22)/gi, decodeURIComponent);
}
