/** One WebSocket, from opening to closing, with a reply to each input sent over it. */
import type { BatchFrame, FrameReply } from "../../protocol/frames.js";
import type { WebSocketClass } from "../config.js";
import { createNetworkError, parseErrorResponse, type AgentError } from "../errors.js";
import type { Watchdog } from "../http/watchdog.js";
import { onAbort } from "../retry.js";
import { parseFrame } from "./sse-parser.js";

export interface SocketOptions {
  WebSocket: WebSocketClass;
  url: string;
  token: string | undefined;
  watchdog: Watchdog;
  signal: AbortSignal;
  onFrame: (frame: BatchFrame) => void;
}

interface PendingInput {
  resolve(body: unknown): void;
  reject(error: AgentError): void;
}

export class Socket {
  readonly #pending = new Map<number, PendingInput>();
  #socket: WebSocket | undefined;
  #lastRef = 0;

  /** Whether the server's first frame has come, and the socket has not ended since. */
  get isOpen(): boolean {
    return this.#socket !== undefined;
  }

  /** Resolves when the socket has ended, with whether it ever opened. Browsers do not say why. */
  async run({ WebSocket, url, token, watchdog, signal, onFrame }: SocketOptions): Promise<boolean> {
    let socket: WebSocket;
    try {
      socket = new WebSocket(url, token ? ["dormer", `bearer.${token}`] : []) as WebSocket;
    } catch {
      // A page's policy may forbid sockets, and a subprotocol cannot hold every token.
      return false;
    }

    let end!: () => void;
    const ended = new Promise<void>((resolve) => (end = resolve));
    const watch = watchdog.watch(end);
    const stopListening = onAbort(signal, end);
    socket.onclose = socket.onerror = end;
    socket.onmessage = ({ data }) => {
      watch.silentTicks = 0;
      const frame = parseFrame<BatchFrame>(data as string);
      if (!frame) return;
      this.#socket = socket;
      onFrame(frame);
      frame.replies?.forEach((reply) => this.#settle(reply));
    };
    await ended;

    const wasOpen = this.isOpen;
    this.#socket = undefined;
    watchdog.forget(watch);
    stopListening();
    socket.onmessage = null;
    socket.close();
    for (const input of this.#pending.values()) {
      input.reject(createNetworkError("The connection closed before the server answered."));
    }
    this.#pending.clear();
    return wasOpen;
  }

  /** Sends a JSON object, and settles as the same request over HTTP would. */
  send(json: string): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const ref = ++this.#lastRef;
      this.#pending.set(ref, { resolve, reject });
      this.#socket!.send(`${json.slice(0, -1)},"ref":${ref}}`);
    });
  }

  #settle(reply: FrameReply): void {
    const input = this.#pending.get(reply.ref);
    this.#pending.delete(reply.ref);
    if (reply.status < 300) input?.resolve(reply.body);
    else input?.reject(parseErrorResponse(reply, reply.body));
  }
}
