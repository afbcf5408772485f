/** The one error class of the client, and the ways to make it. */
import { isRecord } from "../protocol/json.js";

const CODE_BY_STATUS: Record<number, string> = {
  400: "BAD_REQUEST",
  401: "UNAUTHORIZED",
  403: "FORBIDDEN",
  404: "NOT_FOUND",
  409: "CONFLICT",
  422: "VALIDATION_ERROR",
  429: "RATE_LIMITED",
  500: "INTERNAL_SERVER_ERROR",
  502: "BAD_GATEWAY",
  503: "SERVICE_UNAVAILABLE",
  504: "GATEWAY_TIMEOUT",
};

export interface AgentErrorOptions {
  statusCode?: number;
  serverCode?: string;
  details?: Record<string, string[]>;
  cause?: unknown;
}

export class AgentError extends Error {
  override readonly name = "AgentError";
  declare readonly statusCode?: number;
  /** The server's own, more exact name for the failure. `code` follows from the status alone. */
  declare readonly serverCode?: string;
  declare readonly details?: Record<string, string[]>;

  constructor(
    message: string,
    readonly code: string,
    options: AgentErrorOptions = {},
  ) {
    super(message, options);
    Object.assign(this, options);
  }

  /** Matches either `code` or `serverCode`. */
  is(code: string): boolean {
    return this.code === code || this.serverCode === code;
  }

  isBadRequest(): boolean {
    return this.statusCode === 400;
  }

  isUnauthorized(): boolean {
    return this.statusCode === 401;
  }

  isForbidden(): boolean {
    return this.statusCode === 403;
  }

  isNotFound(): boolean {
    return this.statusCode === 404;
  }

  isConflict(): boolean {
    return this.statusCode === 409;
  }

  /** The message, followed by any details that it does not already include. */
  getUserMessage(): string {
    const details = Object.values(this.details ?? {}).flat();
    return [this.message, ...details.filter((line) => !this.message.includes(line))].join("\n");
  }

  toJSON(): Record<string, unknown> {
    return { ...(this as object), message: this.message };
  }
}

/** `body` is the response's parsed JSON, if it had any. */
export function parseErrorResponse(response: { status: number }, body?: unknown): AgentError {
  const statusCode = response.status;
  const fallback = `The server answered with status ${statusCode}.`;
  if (!isRecord(body)) return new AgentError(fallback, "HTTP_ERROR", { statusCode });

  const message = [body.title, body.error, body.message].find((text) => typeof text === "string");
  return new AgentError(message ?? fallback, CODE_BY_STATUS[statusCode] ?? "UNKNOWN", {
    statusCode,
    serverCode: typeof body.code === "string" ? body.code : undefined,
    details: isRecord(body.errors) ? (body.errors as Record<string, string[]>) : undefined,
  });
}

export function createNetworkError(message: string, cause?: unknown): AgentError {
  return new AgentError(message, "NETWORK_ERROR", { cause });
}

export function createValidationError(
  message: string,
  details?: Record<string, string[]>,
): AgentError {
  return new AgentError(message, "VALIDATION_ERROR", { details });
}

export function createTimeoutError(message = "The server stopped answering."): AgentError {
  return new AgentError(message, "TIMEOUT");
}

export function createAbortError(message = "The call was aborted."): AgentError {
  return new AgentError(message, "ABORTED");
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Wraps what other people's code threw, saying what was being done. */
export function wrapError(context: string, code: string, cause: unknown): AgentError {
  return new AgentError(`${context}: ${messageOf(cause)}`, code, { cause });
}

/** Whether the same request may succeed later. It may also have succeeded already, unheard. */
export function isTransient(error: AgentError): boolean {
  return error.code === "NETWORK_ERROR" || error.code === "TIMEOUT" || isUnavailable(error);
}

/** The address is right, but the server, or the proxy in front of it, cannot serve for now. */
export function isUnavailable({ statusCode = 0 }: AgentError): boolean {
  return statusCode >= 502 && statusCode <= 504;
}

export function isRefusal({ statusCode = 0 }: AgentError): boolean {
  return statusCode >= 400 && statusCode < 500;
}

export function nullIfNotFound(error: AgentError): null {
  if (error.isNotFound()) return null;
  throw error;
}
