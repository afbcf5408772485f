/** One HTTP exchange: credentials going out, and a body or an `AgentError` coming back. */
import { tryParseJson } from "../../protocol/json.js";
import type { HttpOptions } from "../config.js";
import {
  AgentError,
  createTimeoutError,
  createValidationError,
  messageOf,
  createNetworkError,
  parseErrorResponse,
  wrapError,
} from "../errors.js";
import { onAbort, throwIfAborted } from "../retry.js";
import { withQuery } from "./paths.js";
import { Watchdog } from "./watchdog.js";

export interface HttpRequest {
  method?: string;
  /** A string is JSON. */
  body?: string | FormData;
  signal?: AbortSignal;
  /** Takes the body as it arrives, which makes this a request for an event stream. */
  onBytes?: (bytes: Uint8Array) => void;
}

/** How Chromium, Node, Safari and Firefox say that `fetch` reached no server. */
const FAILED_FETCH = /^TypeError: (Failed to fetch|(fetch|Load) failed|Network)/;

export class Http {
  readonly #baseUrl: string;
  readonly #options: HttpOptions;

  constructor(baseUrl: string, options: HttpOptions) {
    // Any origin will do as the base: only the scheme of the result matters.
    const page = globalThis.location && "http://page";
    const isUrl = typeof baseUrl === "string" && URL.canParse(baseUrl, page);
    if (!isUrl || !new URL(baseUrl, page).protocol.startsWith("http")) {
      throw createValidationError(
        `baseUrl must be like "http://localhost:5135", not "${baseUrl}".`,
      );
    }
    this.#baseUrl = baseUrl.replace(/\/$/, "");
    this.#options = options;
  }

  /** A page's own address completes a relative `baseUrl`. */
  url(path: string): string {
    return new URL(this.#baseUrl + path, globalThis.location?.href).href;
  }

  async token(): Promise<string | undefined> {
    const { token } = this.#options;
    try {
      return typeof token === "function" ? await token() : token;
    } catch (error) {
      const code = FAILED_FETCH.test(String(error)) ? "NETWORK_ERROR" : "TOKEN_ERROR";
      throw wrapError("The token function failed", code, error);
    }
  }

  get<T>(path: string, query?: object): Promise<T> {
    return this.json(withQuery(path, query));
  }

  send<T>(method: string, path: string, body?: object): Promise<T> {
    return this.json(path, { method, body: toJson(body) });
  }

  /** An empty body gives `undefined`. */
  async json<T>(path: string, request?: HttpRequest): Promise<T> {
    const text = await (await this.blob(path, request)).text();
    const body = tryParseJson(text);
    if (text && body === undefined) {
      const message = `${this.url(path)} did not answer with JSON. Check baseUrl.`;
      throw new AgentError(message, "INVALID_RESPONSE");
    }
    return body as T;
  }

  blob(path: string, request: HttpRequest = {}): Promise<Blob> {
    return this.#exchange(path, request).catch((error: AgentError) => {
      const canRenewToken = typeof this.#options.token === "function";
      if (!canRenewToken || !error.isUnauthorized()) throw error;
      return this.#exchange(path, request);
    });
  }

  async #exchange(path: string, { method, body, signal, onBytes }: HttpRequest): Promise<Blob> {
    const { credentials, fetch = globalThis.fetch } = this.#options;
    const headers = this.#headers(await this.token());
    if (onBytes) headers.set("Accept", "text/event-stream");
    const isUpload = body instanceof FormData;
    // Only `fetch` knows the boundary that a form's type must name.
    if (isUpload) headers.delete("Content-Type");
    else if (body) headers.set("Content-Type", "application/json");

    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort());
    // An upload is silent for as long as it takes to send.
    const watchdog = new Watchdog(() => isUpload || controller.abort());
    const parts: BlobPart[] = [];
    let response: Response;
    try {
      const init = { method, headers, body, credentials, signal: controller.signal };
      response = await fetch(this.#baseUrl + path, init);
      const reader = response.body?.getReader();
      for (let chunk; (chunk = (await reader?.read())?.value);) {
        watchdog.silentTicks = 0;
        if (onBytes && response.ok) onBytes(chunk);
        else parts.push(chunk);
      }
    } catch (error) {
      throwIfAborted(signal);
      if (controller.signal.aborted) throw createTimeoutError();
      // If `onBytes` threw, the response is still open.
      controller.abort();
      // Node's fetch says only "fetch failed", and keeps the reason in `cause`.
      const reason = messageOf((error as Error).cause ?? error) || messageOf(error);
      throw createNetworkError(`Cannot reach ${this.#baseUrl || "the server"}: ${reason}`, error);
    } finally {
      stopListening();
      watchdog.stop();
    }
    const blob = new Blob(parts, { type: response.headers.get("Content-Type") ?? "" });
    if (!response.ok) throw parseErrorResponse(response, tryParseJson(await blob.text()));
    return blob;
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

/** Gives `undefined` for text that is not JSON. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    throw wrapError("Only JSON can be sent", "VALIDATION_ERROR", error);
  }
}
