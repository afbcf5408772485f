/** Carries one scope's frames over SSE or a WebSocket. What they mean is `Stream`'s business. */
import type { BatchFrame, StreamQuery } from "../../protocol/frames.js";
import type { AgentClientConfig } from "../config.js";
import { AgentError, createNetworkError, parseErrorResponse } from "../errors.js";
import type { Http } from "../http/http.js";
import { withQuery } from "../http/paths.js";
import { Watchdog } from "../http/watchdog.js";
import { deferred, onAbort, throwIfAborted, type Deferred } from "../retry.js";
import { SseParser } from "./sse-parser.js";

/** It may throw on a frame that makes no sense, which ends the connection. */
type OnFrame = (frame: BatchFrame) => void;

/** @internal */
export class Link {
  /** Set from the server's first frame until the socket ends. */
  #socket: WebSocket | undefined;
  #usesSocket: boolean;
  /** The inputs that wait for a reply, by their `ref`. */
  readonly #unanswered = new Map<number, Deferred<unknown>>();
  #lastRef = 0;

  constructor(
    private readonly http: Http,
    private readonly config: AgentClientConfig,
    private readonly path: string,
  ) {
    const inBrowser = globalThis.location !== undefined;
    const hasHeaders = Object.keys(config.headers ?? {}).length > 0;
    this.#usesSocket = config.transport ? config.transport !== "sse" : inBrowser && !hasHeaders;
  }

  /** Connects once. Resolves when that connection has ended, and rejects if it failed. */
  async run(query: StreamQuery, signal: AbortSignal, onFrame: OnFrame): Promise<void> {
    if (this.#usesSocket) {
      const path = withQuery(`${this.path}/ws`, query);
      const trySocket = (): Promise<boolean> => this.#runSocket(path, signal, onFrame);
      // The first try may have had a stale token, or reached the one node that is down.
      if ((await trySocket()) || (await trySocket())) return;
      // Browsers hide why an upgrade was refused. The same URL over plain HTTP tells.
      await this.http.json(path, { signal }).catch((error: AgentError) => {
        if (!error.is("UPGRADE_REQUIRED")) throw error;
      });
      // The server may have come up just now.
      if (await trySocket()) return;
      if (this.config.transport) {
        const message =
          "The server is up, but no WebSocket could be opened. Check that proxies allow " +
          'upgrades and that the token is URL-safe, or use transport: "sse".';
        throw new AgentError(message, "WEBSOCKET_ERROR");
      }
      this.#usesSocket = false;
    }

    const parser = new SseParser<BatchFrame>();
    const { type } = await this.http.blob(withQuery(`${this.path}/events/live`, query), {
      signal,
      onBytes: (bytes) => parser.processChunk(bytes).forEach(onFrame),
    });
    if (!type.startsWith("text/event-stream")) {
      throw createNetworkError("The server did not open a stream. Check baseUrl.");
    }
  }

  /** If a socket is open, sends a JSON object on it, and settles as HTTP would. */
  sendOnSocket(json: string): Promise<unknown> | undefined {
    if (!this.#socket) return undefined;
    const reply = deferred<unknown>();
    this.#unanswered.set(++this.#lastRef, reply);
    this.#socket.send(`${json.slice(0, -1)},"ref":${this.#lastRef}}`);
    return reply.promise;
  }

  /** Resolves when the socket has ended, with whether the server was heard on it. */
  async #runSocket(path: string, signal: AbortSignal, onFrame: OnFrame): Promise<boolean> {
    const token = await this.http.token();
    throwIfAborted(signal);
    let socket: WebSocket;
    try {
      const url = this.http.url(path).replace("http", "ws");
      const Socket = this.config.WebSocket ?? WebSocket;
      socket = new Socket(url, token ? ["dormer", `bearer.${token}`] : []) as WebSocket;
    } catch {
      // A host may lack or forbid sockets, and a subprotocol cannot hold every token.
      return false;
    }

    const ended = deferred();
    const end = (): void => {
      socket.onmessage = null;
      ended.resolve();
    };
    const watchdog = new Watchdog(end);
    const stopListening = onAbort(signal, end);
    let hasWorked = false;
    socket.onerror = end;
    socket.onclose = ({ wasClean }) => {
      hasWorked ||= wasClean;
      end();
    };
    socket.onmessage = ({ data }) => {
      watchdog.silentTicks = 0;
      try {
        const frame = JSON.parse(data as string) as BatchFrame;
        this.#socket = socket;
        hasWorked = true;
        onFrame(frame);
        this.#settle(frame);
        // That refusal has no `ref`. Closing sends whatever is unanswered again, over HTTP.
        if (frame.notices?.some(({ type }) => type === "INPUT_REJECTED")) end();
      } catch {
        end();
      }
    };
    await ended.promise;

    this.#socket = undefined;
    watchdog.stop();
    stopListening();
    socket.close();
    for (const reply of this.#unanswered.values()) {
      reply.reject(createNetworkError("The connection closed before the server answered."));
    }
    this.#unanswered.clear();
    return hasWorked;
  }

  #settle({ replies = [] }: BatchFrame): void {
    for (const reply of replies) {
      const waiting = this.#unanswered.get(reply.ref);
      this.#unanswered.delete(reply.ref);
      if (reply.status < 300) waiting?.resolve(reply.body);
      else waiting?.reject(parseErrorResponse(reply, reply.body));
    }
  }
}
