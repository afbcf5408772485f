/** One HTTP exchange: credentials going out, and text or an `AgentError` coming back. */
import type { HttpOptions } from "../config.js";
import {
  AgentError,
  createNetworkError,
  createTimeoutError,
  createValidationError,
  messageOf,
  parseErrorResponse,
  wrapError,
} from "../errors.js";
import { onAbort, throwIfAborted } from "../retry.js";
import { Watchdog } from "./watchdog.js";

export interface HttpRequest {
  method?: string;
  /** JSON. */
  body?: string;
  accept?: string;
  signal?: AbortSignal;
}

export class Http {
  readonly baseUrl: string;
  readonly watchdog = new Watchdog();
  readonly #options: HttpOptions;

  constructor(baseUrl: string, options: HttpOptions) {
    // Any origin will do as the base: only the scheme of the result matters.
    if (typeof baseUrl !== "string" || !isHttpUrl(baseUrl, globalThis.location && "http://page")) {
      throw createValidationError(
        `baseUrl must be like "http://localhost:5135", not "${baseUrl}".`,
      );
    }
    this.baseUrl = baseUrl.replace(/\/$/, "");
    this.#options = options;
  }

  async token(): Promise<string | undefined> {
    const { token } = this.#options;
    try {
      return typeof token === "function" ? await token() : token;
    } catch (error) {
      throw wrapError("The token function failed", "TOKEN_ERROR", error);
    }
  }

  /** An empty body gives `undefined`. */
  async json<T>(path: string, request: HttpRequest = {}): Promise<T> {
    let text = "";
    await this.stream(path, request, (chunk) => (text += chunk));
    const body = parseJson(text);
    if (text && body === undefined) {
      const message = `${this.baseUrl + path} did not answer with JSON. Check baseUrl.`;
      throw new AgentError(message, "INVALID_RESPONSE");
    }
    return body as T;
  }

  /** Hands over the body of a successful response as it arrives, and resolves at its end. */
  async stream(path: string, request: HttpRequest, onText: (text: string) => void): Promise<void> {
    try {
      await this.#exchange(path, request, onText);
    } catch (error) {
      const canRenewToken = typeof this.#options.token === "function";
      if (!canRenewToken || !(error as AgentError).isUnauthorized()) throw error;
      await this.#exchange(path, request, onText);
    }
  }

  async #exchange(
    path: string,
    { method, body, accept = "application/json", signal }: HttpRequest,
    onText: (text: string) => void,
  ): Promise<void> {
    const { credentials, fetch = globalThis.fetch } = this.#options;
    const headers = this.#headers(await this.token());
    headers.set("Accept", accept);
    if (body) headers.set("Content-Type", "application/json");

    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort());
    const watch = this.watchdog.watch(() => controller.abort());
    let response: Response;
    let errorText = "";
    try {
      const init = { method, headers, body, credentials, signal: controller.signal };
      response = await fetch(this.baseUrl + path, init);
      await readText(response, (text) => {
        watch.silentTicks = 0;
        if (response.ok) onText(text);
        else errorText += text;
      });
    } catch (error) {
      throwIfAborted(signal);
      if (controller.signal.aborted) throw createTimeoutError();
      // Node's fetch says only "fetch failed", and keeps the reason in `cause`.
      const reason = messageOf((error as Error).cause ?? error) || messageOf(error);
      throw createNetworkError(`Cannot reach ${this.baseUrl || "the server"}: ${reason}`, error);
    } finally {
      stopListening();
      this.watchdog.forget(watch);
    }
    if (!response.ok) throw parseErrorResponse(response, parseJson(errorText));
  }

  #headers(token: string | undefined): Headers {
    try {
      const headers = new Headers(this.#options.headers);
      if (token) headers.set("Authorization", `Bearer ${token}`);
      return headers;
    } catch {
      // The original error quotes the value, which may be a secret.
      throw createValidationError("The token or a header has characters that HTTP does not allow.");
    }
  }
}

function isHttpUrl(url: string, base: string | undefined): boolean {
  return URL.canParse(url, base) && new URL(url, base).protocol.startsWith("http");
}

async function readText(response: Response, onText: (text: string) => void): Promise<void> {
  const reader = response.body?.getReader();
  const decoder = new TextDecoder();
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    onText(decoder.decode(chunk.value, { stream: true }));
  }
}

/** Gives `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    throw wrapError("Only JSON can be sent", "VALIDATION_ERROR", error);
  }
}
