/** Carries one scope's frames over SSE or a WebSocket. What they mean is `Connection`'s business. */
import type { BatchFrame, StreamQuery } from "../../protocol/frames.js";
import { host, type AgentClientConfig } from "../config.js";
import { AgentError } from "../errors.js";
import type { Http } from "../http/http.js";
import { withQuery } from "../http/paths.js";
import { throwIfAborted } from "../retry.js";
import { Socket } from "./socket.js";
import { SseParser } from "./sse-parser.js";

/** The first failure may be a stale token, or a server that came up a moment later. */
const SOCKET_TRIES = 2;

export class Link {
  readonly socket = new Socket();
  #usesSocket: boolean;

  constructor(
    private readonly http: Http,
    private readonly config: AgentClientConfig,
    private readonly path: string,
  ) {
    const inBrowser = globalThis.location !== undefined;
    const hasHeaders = Object.keys(config.headers ?? {}).length > 0;
    this.#usesSocket = config.transport ? config.transport !== "sse" : inBrowser && !hasHeaders;
  }

  /** Connects once, and settles when that connection has ended or been refused. */
  async run(
    query: StreamQuery,
    signal: AbortSignal,
    onFrame: (frame: BatchFrame) => void,
  ): Promise<void> {
    if (this.#usesSocket) {
      if (await this.#runSocket(withQuery(`${this.path}/ws`, query), signal, onFrame)) return;
      if (this.config.transport) {
        const message =
          "The server is up, but no WebSocket could be opened. Check that proxies allow " +
          'upgrades and that the token is URL-safe, or use transport: "sse".';
        throw new AgentError(message, "WEBSOCKET_ERROR");
      }
      this.#usesSocket = false;
    }

    const parser = new SseParser<BatchFrame>();
    const request = { accept: "text/event-stream", signal };
    await this.http.stream(withQuery(`${this.path}/events/live`, query), request, (text) => {
      for (const frame of parser.processChunk(text)) onFrame(frame);
    });
  }

  /** Resolves `false` if the server would take this stream, and yet no socket opens. */
  async #runSocket(
    path: string,
    signal: AbortSignal,
    onFrame: (frame: BatchFrame) => void,
  ): Promise<boolean> {
    const { watchdog } = this.http;
    const WebSocket = this.config.WebSocket ?? (await host.loadWebSocket());
    const url = this.http.absoluteUrl(path).replace(/^http/, "ws");

    for (let tries = 0; WebSocket && tries < SOCKET_TRIES; tries++) {
      const token = await this.http.token();
      throwIfAborted(signal);
      if (await this.socket.run({ WebSocket, url, token, watchdog, signal, onFrame })) return true;

      // Browsers hide why an upgrade was refused. The same URL over plain HTTP tells.
      await this.http.json(path, { signal }).catch((error: AgentError) => {
        if (!error.is("UPGRADE_REQUIRED")) throw error;
      });
    }
    return false;
  }
}
