/** What a provider's failure means: whether to try again, when, and what to tell the agent. */
import { namedError } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { PROVIDERS, type ProviderName } from "../../protocol/providers.js";

const FIRST_BACKOFF_MS = 250;
/** A provider that asks for a longer wait is not waited for. */
const MAX_WAIT_MS = 60_000;
const MAX_DETAIL_CHARS = 1000;
/** Anything shorter is a placeholder for a local server, and may be a common word. */
const MIN_SECRET_CHARS = 12;
const TOO_LONG =
  /context.{0,20}(length|window|size)|(prompt|input|request) is too (long|large)|too many tokens|token count.{0,40}exceeds/i;
/** These already say what happened in our own words. */
const OWN_ERRORS = ["ModelError", "BudgetExceededError", "Refusal"];

/** The stream broke off, or reported an error, after the provider had accepted the request. */
export class CutStreamError extends Error {
  constructor(cause: unknown) {
    super(`the response was cut off (${messageOf(cause)})`, { cause });
  }
}

interface ApiError {
  statusCode?: number;
  isRetryable?: boolean;
  responseHeaders?: Record<string, string>;
}

/** Whether the provider turned the request down, or never got it, and so charged nothing. */
export function wasRejected(error: unknown): boolean {
  if (error instanceof CutStreamError) return isOverflow(error);
  const { statusCode } = error as ApiError;
  return statusCode === undefined || statusCode >= 400;
}

/** How long to wait before trying again, or undefined if that would not help. */
export function retryDelay(error: unknown, attempt: number, now: number): number | undefined {
  const { isRetryable, statusCode, responseHeaders = {} } = error as ApiError;
  const wasCut = error instanceof CutStreamError || statusCode === 200;
  if (!(wasCut || isRetryable) || isOverflow(error)) return undefined;
  const delay = askedDelay(responseHeaders, now) ?? FIRST_BACKOFF_MS * 4 ** (attempt - 1);
  return delay <= MAX_WAIT_MS ? Math.max(0, delay) : undefined;
}

/** The names are what `ctx.reply` recovers from. The messages may reach clients. */
export function toModelError(error: unknown, model: string, keys: string[]): Error {
  const name = error instanceof Error ? error.name : "";
  if (OWN_ERRORS.includes(name)) return error as Error;

  const { statusCode } = error as ApiError;
  if (statusCode === 401 || statusCode === 403) {
    // Providers quote part of the key in this message.
    const [variable] = PROVIDERS[model.split("/")[0] as ProviderName].keys;
    const message = `${model} refused the server's key (${statusCode}). Check ${variable}.`;
    return namedError("ModelError", message);
  }
  const status = statusCode ? ` (${statusCode})` : "";
  const detail = withoutSecrets(messageOf(error), keys).slice(0, MAX_DETAIL_CHARS);
  const message = `${model} failed${status}: ${detail}`;
  if (isOverflow(error)) return namedError("ContextOverflowError", message);
  const isInvalid =
    statusCode === 400 || statusCode === 422 || name.includes("UnsupportedFunctionality");
  return namedError(isInvalid ? "ModelRequestError" : "ModelError", message);
}

export function withoutSecrets(text: string, secrets: string[]): string {
  return secrets
    .filter((secret) => secret.length >= MIN_SECRET_CHARS)
    .reduce((shown, secret) => shown.replaceAll(secret, "[hidden]"), text);
}

/** Some providers say so in the stream. A rate limit may be worded much the same. */
function isOverflow(error: unknown): boolean {
  const { statusCode } = error as ApiError;
  return statusCode === 413 || (statusCode !== 429 && TOO_LONG.test(messageOf(error)));
}

/** `Retry-After` is in seconds, or is a date. */
function askedDelay(headers: Record<string, string>, now: number): number | undefined {
  const { "retry-after": after = "", "retry-after-ms": afterMs = "" } = headers;
  const readings = [parseFloat(afterMs), Number(after || NaN) * 1000, Date.parse(after) - now];
  return readings.find((ms) => !Number.isNaN(ms));
}

function messageOf(error: unknown): string {
  if (typeof error === "string") return error;
  if (!isRecord(error)) return "no reason was given";
  return typeof error.message === "string" ? error.message : messageOf(error.error);
}
