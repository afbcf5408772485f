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
  /** A string is JSON. */
  body?: string | FormData;
  accept?: string;
  signal?: AbortSignal;
}

type OnBytes = (bytes: Uint8Array<ArrayBuffer>) => void;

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

  async blob(path: string): Promise<Blob> {
    const parts: BlobPart[] = [];
    const request = { accept: "*/*" };
    const { headers } = await this.#request(path, request, (bytes) => parts.push(bytes));
    return new Blob(parts, { type: headers.get("Content-Type") ?? "" });
  }

  /** Hands over the body of a successful response as it arrives, and resolves at its end. */
  async stream(path: string, request: HttpRequest, onText: (text: string) => void): Promise<void> {
    await this.#request(path, request, decoding(onText));
  }

  /** A page's own address completes a relative `baseUrl`. */
  absoluteUrl(path: string): string {
    return new URL(this.baseUrl + path, globalThis.location?.href).href;
  }

  async #request(path: string, request: HttpRequest, onBytes: OnBytes): Promise<Response> {
    try {
      return await this.#exchange(path, request, onBytes);
    } catch (error) {
      const canRenewToken = typeof this.#options.token === "function";
      if (!canRenewToken || !(error as AgentError).isUnauthorized()) throw error;
      return this.#exchange(path, request, onBytes);
    }
  }

  async #exchange(
    path: string,
    { method, body, accept = "application/json", signal }: HttpRequest,
    onBytes: OnBytes,
  ): Promise<Response> {
    const { credentials, fetch = globalThis.fetch } = this.#options;
    const headers = this.#headers(await this.token());
    headers.set("Accept", accept);
    const isUpload = body instanceof FormData;
    // Only `fetch` knows the boundary that a form's type must name.
    if (isUpload) headers.delete("Content-Type");
    else if (body) headers.set("Content-Type", "application/json");

    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort());
    // An upload is silent for as long as it takes to send.
    const watch = this.watchdog.watch(() => isUpload || controller.abort());
    let response: Response;
    let errorText = "";
    try {
      const init = { method, headers, body, credentials, signal: controller.signal };
      response = await fetch(this.baseUrl + path, init);
      const take = response.ok ? onBytes : decoding((text) => (errorText += text));
      const reader = response.body?.getReader();
      for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
        watch.silentTicks = 0;
        take(chunk.value);
      }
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
    return response;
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

function decoding(onText: (text: string) => void): OnBytes {
  const decoder = new TextDecoder();
  return (bytes) => onText(decoder.decode(bytes, { stream: true }));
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
