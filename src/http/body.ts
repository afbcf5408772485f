/** Reads what clients send, within the limits on size and nesting, and counts large answers. */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { z } from "zod";
import { HEAVY_CHARS, makeWay } from "../engine/make-way.js";
import type { Principal } from "../engine/principal.js";
import { whenClosed } from "./access/connections.js";
import { type Hold, type Quotas, SMALL_BODY_BYTES } from "./access/quotas.js";
import { HttpError } from "./problem.js";

export const MAX_BODY_BYTES = 8 * 2 ** 20;
const MAX_DEPTH = 64;
/** Parsed, a tiny value takes twenty times its bytes. */
const MAX_VALUES = 500_000;
const SMALL_ANSWER_BYTES = 256 * 1024;
const STALLED_READER_MS = 30_000;
const SHOWN_ISSUES = 3;

const decoder = new TextDecoder();
const holds = new WeakMap<IncomingMessage, Hold>();

/** Counts what `readBytes` takes of this request against its sender, until it is answered. */
export function meterBody(response: ServerResponse, quotas: Quotas, principal: Principal): void {
  const { "content-length": length = 0, "transfer-encoding": encoding } = response.req.headers;
  if (!encoding && Number(length) <= SMALL_BODY_BYTES) return;
  const hold = quotas.holdIncomingBytes(principal);
  holds.set(response.req, hold);
  whenClosed(response, () => hold(0));
}

/** Counts an answer that is held in memory until it is read. Throws if there is no room for it. */
export function meterAnswer(response: ServerResponse, quotas: Quotas, principal: Principal): void {
  if (response.writableLength <= SMALL_ANSWER_BYTES) return;
  whenClosed(response, quotas.takeOutgoingBytes(principal, response.writableLength));
  response.setTimeout(STALLED_READER_MS);
}

/** An empty body counts as `{}`. */
export async function readJson(request: IncomingMessage): Promise<unknown> {
  const bytes = await readBytes(request, MAX_BODY_BYTES);
  const body = bytes.length === 0 ? {} : parseJson(bytes);
  if (bytes.length > HEAVY_CHARS) await makeWay();
  return body;
}

export function parseJson(bytes: Uint8Array): unknown {
  const text = decoder.decode(bytes);
  requireModestShape(text);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new HttpError(400, "InvalidJson", `This is not JSON: ${(error as Error).message}.`);
  }
}

export function validate<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const issues = error.issues
    .slice(0, SHOWN_ISSUES)
    .map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  throw new HttpError(400, "InvalidRequest", `The ${what} is not valid. ${issues.join("; ")}.`);
}

export function readBytes(request: IncomingMessage, limit: number): Promise<Buffer<ArrayBuffer>> {
  const hold = holds.get(request);
  return new Promise((resolve, reject) => {
    requireSize(Number(request.headers["content-length"]), limit);
    if (request.destroyed) throw cutOff();
    const chunks: Buffer[] = [];
    let size = 0;
    const stop = (error: HttpError): void => {
      // The rest is read and dropped, so that a client that is still sending gets the refusal.
      request.off("data", take);
      chunks.length = 0;
      hold?.(0);
      reject(error);
    };
    const take = (chunk: Buffer): void => {
      size += chunk.length;
      try {
        requireSize(size, limit);
        hold?.(size);
        chunks.push(chunk);
      } catch (error) {
        stop(error as HttpError);
      }
    };
    request.on("data", take);
    request.on("end", () => resolve(Buffer.concat(chunks.splice(0))));
    request.on("error", () => stop(cutOff()));
  });
}

function requireSize(size: number, limit: number): void {
  if (size > limit) {
    const message = `A request's body may be ${limit} bytes at most. Send less at once.`;
    throw new HttpError(413, "BodyTooLarge", message);
  }
}

function cutOff(): HttpError {
  return new HttpError(400, "BodyCutOff", "The body was cut off.");
}

/** It comes before parsing, which is where the memory would go. */
function requireModestShape(json: string): void {
  let depth = 0;
  let values = 0;
  for (let index = 0; index < json.length; index++) {
    const character = json[index];
    if (character === '"') index = endOfString(json, index);
    else if (character === "]" || character === "}") depth--;
    else if (character === "[" || character === "{" || character === ",") {
      if (character !== "," && ++depth > MAX_DEPTH) {
        throw new HttpError(400, "TooDeep", `JSON may be nested ${MAX_DEPTH} levels deep at most.`);
      }
      if (++values > MAX_VALUES) {
        const message = `JSON may hold about ${MAX_VALUES} values. Send less at once, or a file.`;
        throw new HttpError(413, "TooManyValues", message);
      }
    }
  }
}

function endOfString(json: string, start: number): number {
  let index = json.indexOf('"', start + 1);
  while (index !== -1 && isEscaped(json, index)) index = json.indexOf('"', index + 1);
  return index === -1 ? json.length : index;
}

function isEscaped(json: string, index: number): boolean {
  let backslashes = 0;
  while (json[index - backslashes - 1] === "\\") backslashes++;
  return backslashes % 2 === 1;
}
