/** Reads what clients send, within the limits on size and nesting. */
import type { IncomingMessage } from "node:http";
import type { z } from "zod";
import { HttpError } from "./problem.js";

export const MAX_BODY_BYTES = 8 * 2 ** 20;
const MAX_DEPTH = 64;
const SHOWN_ISSUES = 3;

const decoder = new TextDecoder();

/** An empty body counts as `{}`. */
export async function readJson(request: IncomingMessage): Promise<unknown> {
  const bytes = await readBytes(request, MAX_BODY_BYTES);
  return bytes.length === 0 ? {} : parseJson(bytes);
}

export function parseJson(bytes: Uint8Array): unknown {
  let value: unknown;
  try {
    value = JSON.parse(decoder.decode(bytes));
  } catch (error) {
    throw new HttpError(400, "InvalidJson", `This is not JSON: ${(error as Error).message}.`);
  }
  if (!isDeeperThan(value, MAX_DEPTH)) return value;
  throw new HttpError(400, "TooDeep", `JSON may be nested ${MAX_DEPTH} levels deep at most.`);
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
  return new Promise((resolve, reject) => {
    const refuse = (): void => {
      const message = `A request's body may be ${limit} bytes at most. Send less at once.`;
      reject(new HttpError(413, "BodyTooLarge", message));
    };
    if (Number(request.headers["content-length"]) > limit) return refuse();
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > limit) refuse();
      else chunks.push(chunk);
    });
    request.on("end", () => resolve(Buffer.concat(chunks)));
    request.on("error", () => reject(new HttpError(400, "BodyCutOff", "The body was cut off.")));
  });
}

function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (levels === 0) return true;
  const members: unknown[] = Array.isArray(value) ? value : Object.values(value);
  return members.some((member) => isDeeperThan(member, levels - 1));
}
