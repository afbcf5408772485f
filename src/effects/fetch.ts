/** Makes an agent's HTTP request, within what its manifest allows. */
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Clock } from "../protocol/clock.js";
import { type FetchCall, type FetchResult, READ_METHODS } from "../protocol/effects.js";
import { OutcomeUnknownError, StreamInterruptedError, namedError } from "../protocol/errors.js";
import type { AgentManifest } from "../protocol/manifest.js";
import { anySignal } from "./any-signal.js";
import { isAllowed } from "./origins.js";
import { ResponseBody } from "./response-body.js";

const MAX_REDIRECTS = 20;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const IDEMPOTENT_METHODS = [...READ_METHODS, "PUT", "DELETE"];
const BODY_HEADERS = ["content-type", "content-length", "content-encoding", "content-language"];
/** The only headers that follow a redirect to another origin. Any other may hold a secret. */
const PORTABLE_HEADERS = [...BODY_HEADERS, "accept", "accept-language", "range", "user-agent"];
/** Failures that come before anything was sent. */
const UNSENT =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH)|CONNECT_TIMEOUT|CERT|INVALID_ARG|NOT_SUPPORTED/;
/** A body that follows its headers this closely is journalled with them, so no crash parts them. */
const BODY_WAIT_MS = 50;
const PLAIN_WORD = /^([a-z_.-]{0,20}|v?\d{1,3})$/;

export type Fetch = (url: URL, init: RequestInit) => Promise<Response>;

export interface FetchEnvironment {
  fetch: Fetch;
  clock: Clock;
  manifest: AgentManifest;
  signal: AbortSignal;
}

export interface OpenResponse {
  result: FetchResult;
  body: ResponseBody;
}

export function isWrite({ method }: Pick<FetchCall, "method">): boolean {
  return !READ_METHODS.includes(method);
}

export function isSafeToResend({
  method,
  headers,
}: Pick<FetchCall, "method" | "headers">): boolean {
  return IDEMPOTENT_METHODS.includes(method) || headers.some(isIdempotencyKey);
}

/** A digest of the `Idempotency-Key`, where only that makes the request safe to repeat. */
export function repeatKeyOf({ method, headers }: FetchCall): string | undefined {
  const header = IDEMPOTENT_METHODS.includes(method) ? undefined : headers.find(isIdempotencyKey);
  return header && hash("sha256", header[1], "base64url").slice(0, 16);
}

/** Under another key than the first time, the service could not tell a repeat. */
export function asRepeat(call: FetchCall, firstKey: string | undefined): FetchCall {
  if (repeatKeyOf(call) === firstKey) return call;
  return { ...call, headers: call.headers.filter((header) => !isIdempotencyKey(header)) };
}

function isIdempotencyKey([name]: [string, string]): boolean {
  return name.toLowerCase() === "idempotency-key";
}

/** Names a request in errors, which clients may see. A query or an id in the path may be a secret. */
export function describeRequest({ method, url }: FetchCall): string {
  const { origin, pathname } = new URL(url);
  const segments = pathname.split("/").map((segment) => (PLAIN_WORD.test(segment) ? segment : "…"));
  return `${method} ${origin}${segments.join("/")}`;
}

export function outcomeUnknown(call: FetchCall, cause: string): OutcomeUnknownError {
  return new OutcomeUnknownError(
    `${describeRequest(call)} was cut off (${cause}), so it may or may not have taken effect. ` +
      "It was not sent again. Check with the service, or send an Idempotency-Key header.",
  );
}

/** Throws if the request may not be made at all. */
export function checkRequest(call: FetchCall, manifest: AgentManifest): void {
  checkOrigin(new URL(call.url), manifest);
  if (Buffer.byteLength(call.body ?? "", "base64") > manifest.limits.fetchBytes) {
    throw tooLarge("request", manifest);
  }
}

/** `alreadyRead` is the start of the body, from a response that was cut off. It is left out. */
export async function openResponse(
  call: FetchCall,
  environment: FetchEnvironment,
  alreadyRead?: Buffer,
): Promise<OpenResponse> {
  const { clock, manifest } = environment;
  const controller = new AbortController();
  const signal = anySignal(environment.signal, controller.signal);
  const { fetchTimeoutMs } = manifest.limits;
  const startTimeout = (): (() => void) =>
    clock.after(fetchTimeoutMs, () => {
      const message = `nothing came for ${fetchTimeoutMs} ms (limits.fetchTimeoutMs)`;
      controller.abort(namedError("TimeoutError", message));
    });

  const cancelTimeout = startTimeout();
  const { response, url } = await follow(call, { ...environment, signal }).finally(cancelTimeout);

  async function* chunks(): AsyncGenerator<Uint8Array> {
    let size = 0;
    let cancel = startTimeout();
    try {
      for await (const chunk of response.body ?? []) {
        cancel();
        cancel = startTimeout();
        size += chunk.length;
        if (size > manifest.limits.fetchBytes) throw tooLarge("response", manifest);
        yield chunk;
      }
    } catch (error) {
      throw error instanceof RangeError ? error : interrupted(call, reasonOf(error));
    } finally {
      cancel();
    }
  }

  const stream = alreadyRead ? without(alreadyRead, chunks(), call) : chunks();
  const body = new ResponseBody(stream, () => controller.abort());
  if (!/event-stream|ndjson/.test(response.headers.get("content-type") ?? "")) {
    await Promise.race([body.filled(), sleep(BODY_WAIT_MS, undefined, { ref: false })]);
  }
  const { status, statusText } = response;
  const head = { status, statusText, headers: [...response.headers] };
  return { body, result: { ...head, redirect: redirectOf(call, url), ...body.take() } };
}

/** A request's query may hold a secret. */
function redirectOf(
  call: FetchCall,
  { href, origin, pathname, search }: URL,
): FetchResult["redirect"] {
  if (href === call.url) return undefined;
  const keepsQuery = search === new URL(call.url).search;
  return { url: keepsQuery ? origin + pathname : href, keepsQuery };
}

export function interrupted(call: FetchCall, cause: string): StreamInterruptedError {
  return new StreamInterruptedError(
    `The response to ${describeRequest(call)} was cut off in its body (${cause}).`,
  );
}

async function follow(
  call: FetchCall,
  { fetch, manifest, signal }: FetchEnvironment,
): Promise<{ response: Response; url: URL }> {
  let url = new URL(call.url);
  let { method, headers } = call;
  let body = call.body === undefined ? undefined : Buffer.from(call.body, "base64");

  for (let redirects = 0; ; redirects++) {
    const init = { method, headers, body, signal, redirect: "manual" } as const;
    const response = await fetch(url, init).catch((error: unknown) => {
      throw failureOf(call, error, redirects === 0);
    });
    const location = response.headers.get("location");
    if (!REDIRECT_STATUSES.includes(response.status) || !location || call.redirect === "manual") {
      return { response, url };
    }
    await response.body?.cancel();
    if (call.redirect === "error" || redirects === MAX_REDIRECTS) {
      throw new TypeError(`${describeRequest(call)} was redirected more often than it may be.`);
    }

    const next = new URL(location, url);
    checkOrigin(next, manifest, `${describeRequest(call)} was redirected, but `);
    if (next.origin !== url.origin) {
      headers = headers.filter(([name]) => PORTABLE_HEADERS.includes(name.toLowerCase()));
    }
    if (response.status === 303 ? method !== "HEAD" : response.status < 303 && method === "POST") {
      headers = headers.filter(([name]) => !BODY_HEADERS.includes(name.toLowerCase()));
      method = "GET";
      body = undefined;
    }
    url = next;
  }
}

async function* without(
  prefix: Buffer,
  stream: AsyncIterable<Uint8Array>,
  call: FetchCall,
): AsyncGenerator<Uint8Array> {
  const changed = interrupted(call, "asked again, the server sent something else");
  let rest = prefix;
  for await (const chunk of stream) {
    const shared = Math.min(rest.length, chunk.length);
    if (!rest.subarray(0, shared).equals(chunk.subarray(0, shared))) throw changed;
    rest = rest.subarray(shared);
    if (shared < chunk.length) yield chunk.subarray(shared);
  }
  if (rest.length > 0) throw changed;
}

function checkOrigin(url: URL, manifest: AgentManifest, lead = ""): void {
  if (isAllowed(url, manifest.fetch.allow)) return;
  const origin = url.origin === "null" ? url.protocol : url.origin;
  throw new TypeError(
    `${lead}${origin} is not an origin that this agent may fetch. ` +
      "List it under fetch.allow in dormer.config.ts.",
  );
}

function failureOf(call: FetchCall, error: unknown, isFirstRequest: boolean): Error {
  const reason = reasonOf(error);
  const wasUnsent = isFirstRequest && UNSENT.test(reason);
  if (!wasUnsent && !isSafeToResend(call)) return outcomeUnknown(call, reason);
  const name = (error as Error).name === "TimeoutError" ? "TimeoutError" : "TypeError";
  return namedError(name, `${describeRequest(call)} failed: ${reason}.`);
}

function reasonOf(error: unknown): string {
  const { cause, message } = error as Error & { cause?: { code?: string; message?: string } };
  const isRefusedHeader = /INVALID_ARG|NOT_SUPPORTED/.test(cause?.code ?? "");
  return isRefusedHeader
    ? `${cause!.code}, ${cause!.message}`
    : (cause?.code ?? cause?.message ?? message);
}

function tooLarge(what: string, { limits }: AgentManifest): RangeError {
  return new RangeError(
    `The ${what} body is larger than ${limits.fetchBytes} bytes. Raise limits.fetchBytes.`,
  );
}
