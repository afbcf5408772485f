import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";

interface ReadingSocket {
  _readableState: { highWaterMark: number };
}

/** Leaves a WebSocket unread for as long as there is any reason to. */
export class ReadGate {
  #reasons = 0;

  constructor(
    private readonly webSocket: WebSocket,
    socket: Duplex,
  ) {
    // Or else Node goes on reading a paused socket, a frame at a time, until it holds 64 KiB.
    (socket as unknown as ReadingSocket)._readableState.highWaterMark = 0;
  }

  /** Each call needs a `release`. */
  hold(): void {
    if (this.#reasons++ === 0) this.webSocket.pause();
  }

  release(): void {
    if (--this.#reasons === 0) this.webSocket.resume();
  }

  holdFor(work: Promise<unknown>): Promise<unknown> {
    this.hold();
    return work.finally(() => this.release());
  }
}
