/** Requests to a server's operator routes, with failures worded for the terminal. */
import { parseErrorResponse } from "../client/errors.js";
import { tryParseJson } from "../protocol/json.js";
import { commandLine } from "./installation.js";

/** Longer than a server takes to build a source archive and load it. */
const TIMEOUT_MS = 180_000;

/** What a proxy answers while the server behind it is away, and the server as it stops. */
const AWAY = [502, 503, 504];

export interface RemoteOptions {
  url: string;
  key?: string;
  json?: boolean;
}

/** The server was not reached, or its answer was lost. */
export class UnreachableError extends Error {}

export async function request<Body>(
  { url, key }: RemoteOptions,
  method: string,
  path: string,
  content?: Uint8Array | object,
): Promise<{ status: number; body: Body }> {
  const isArchive = content instanceof Uint8Array;
  const headers = authorization(key);
  if (content) headers.set("content-type", isArchive ? "application/gzip" : "application/json");

  let response: Response;
  let text: string;
  try {
    response = await fetch(url.replace(/\/$/, "") + path, {
      method,
      headers,
      body: isArchive ? (content as Uint8Array<ArrayBuffer>) : JSON.stringify(content),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    text = await response.text();
  } catch (error) {
    const { message } = ((error as Error).cause ?? error) as Error;
    throw new UnreachableError(
      `No answer from ${url} (${message}). Name your server with --url, or start one:\n` +
        `  ${commandLine("dev")}`,
    );
  }

  const { status } = response;
  const body = tryParseJson(text);
  if (!response.ok) throw refusal(status, parseErrorResponse(response, body).message);
  if (body === undefined && status !== 204) {
    throw new Error(`${url} did not answer with JSON. Name a Dormer server with --url.`);
  }
  return { status, body: body as Body };
}

function authorization(key: string | undefined): Headers {
  // The error of `Headers` would quote the key.
  if (key && /[^ -~]/.test(key.trim())) throw new Error("The key has characters that no key has.");
  return new Headers(key ? { authorization: `Bearer ${key.trim()}` } : {});
}

function refusal(status: number, message: string): Error {
  if (AWAY.includes(status)) return new UnreachableError(message);
  const needsKey = status === 401 || status === 403;
  return new Error(
    needsKey ? `${message}\nGive an operator's key with --key or DORMER_KEY.` : message,
  );
}
