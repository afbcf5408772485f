import { once, EventEmitter } from "node:events";
import type { BodyPart } from "../protocol/effects.js";

/** The most that is read ahead of the agent, and so about the size of one journal entry. */
const READ_AHEAD_BYTES = 256 * 1024;

/** Reads a response ahead of the agent, so that parts which arrive together cost one delivery. */
export class ResponseBody {
  readonly #changes = new EventEmitter();
  #chunks: Uint8Array[] = [];
  #buffered = 0;
  #done = false;
  #failure: Error | undefined;

  constructor(
    stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    /** Ends the request, which makes `stream` throw. */
    private readonly abort: () => void,
  ) {
    void this.#pump(stream);
  }

  /** Resolves when the body is complete, has failed, or fills the read-ahead. */
  async filled(): Promise<void> {
    while (!this.#isOver && this.#buffered < READ_AHEAD_BYTES) await this.#change();
  }

  /** What has arrived so far, which may be nothing. */
  take(): BodyPart {
    const data = Buffer.concat(this.#chunks).toString("base64");
    this.#chunks = [];
    this.#buffered = 0;
    this.#changes.emit("change");
    return { data, done: this.#done };
  }

  /** Waits for more. A failure is thrown only after everything before it has been taken. */
  async read(): Promise<BodyPart> {
    while (!this.#isOver && this.#buffered === 0) await this.#change();
    if (this.#failure && this.#buffered === 0) throw this.#failure;
    return this.take();
  }

  close(): void {
    this.abort();
    this.take();
  }

  get #isOver(): boolean {
    return this.#done || this.#failure !== undefined;
  }

  #change(): Promise<unknown> {
    return once(this.#changes, "change");
  }

  async #pump(stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<void> {
    try {
      for await (const chunk of stream) {
        this.#chunks.push(chunk);
        this.#buffered += chunk.length;
        this.#changes.emit("change");
        while (this.#buffered >= READ_AHEAD_BYTES) await this.#change();
      }
      this.#done = true;
    } catch (error) {
      this.#failure = error as Error;
    }
    this.#changes.emit("change");
  }
}
