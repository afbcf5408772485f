/** What a provider's failure means: whether to try again, when, and what to tell the agent. */
import { namedError } from "../../protocol/errors.js";
import { isRecord } from "../../protocol/json.js";
import { PROVIDERS, type ProviderName } from "../../protocol/providers.js";

const FIRST_BACKOFF_MS = 250;
/** A provider that asks for a longer wait is not waited for. */
const MAX_WAIT_MS = 60_000;
const TOO_LONG =
  /context.{0,20}(length|window|size)|(prompt|input|request) is too (long|large)|too many tokens|token count.{0,40}exceeds/i;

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
  if (error instanceof CutStreamError) return false;
  const { statusCode = Infinity } = error as ApiError;
  return statusCode >= 400;
}

/** How long to wait before trying again, or undefined if that would not help. */
export function retryDelay(error: unknown, attempt: number, now: number): number | undefined {
  const { isRetryable, statusCode, responseHeaders = {} } = error as ApiError;
  if (!(error instanceof CutStreamError) && !isRetryable && statusCode !== 200) return undefined;
  const { "retry-after": after = "", "retry-after-ms": afterMs = "" } = responseHeaders;
  const asked = [parseFloat(afterMs), Number(after || NaN) * 1000, Date.parse(after) - now];
  const delay = asked.find((ms) => !Number.isNaN(ms)) ?? FIRST_BACKOFF_MS * 4 ** (attempt - 1);
  return delay <= MAX_WAIT_MS ? Math.max(0, delay) : undefined;
}

/** The names are what `ctx.reply` recovers from. The messages may reach clients. */
export function toModelError(error: unknown, model: string): Error {
  const { statusCode } = error as ApiError;
  const name = error instanceof Error ? error.name : "";
  if (name === "ModelError") return error as Error;
  if (statusCode === 401 || statusCode === 403) {
    // Providers quote part of the key in this message.
    const [variable] = PROVIDERS[model.split("/")[0] as ProviderName].keys;
    return namedError(
      "ModelError",
      `${model} refused the server's key (${statusCode}). Check ${variable}.`,
    );
  }
  const detail = messageOf(error).slice(0, 1000);
  const message = `${model} failed${statusCode ? ` (${statusCode})` : ""}: ${detail}`;
  if (statusCode === 413 || (statusCode === 400 && TOO_LONG.test(detail))) {
    return namedError("ContextOverflowError", message);
  }
  const isInvalid =
    statusCode === 400 || statusCode === 422 || name.includes("UnsupportedFunctionality");
  return namedError(isInvalid ? "ModelRequestError" : "ModelError", message);
}

function messageOf(error: unknown): string {
  if (typeof error === "string") return error;
  const { message, error: inner } = isRecord(error)
    ? error
    : { message: undefined, error: undefined };
  if (typeof message === "string") return message;
  return inner ? messageOf(inner) : "no reason was given";
}
