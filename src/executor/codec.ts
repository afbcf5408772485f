/** Runs a zlib stream in rounds of bounded size, whose boundaries follow from the input alone. */
import { once } from "node:events";
import type { Transform } from "node:stream";

/** A small input may inflate to gigabytes, and its reader must get the chance to stop. */
const ROUND_BYTES = 2 ** 20;

export interface Round {
  /** They may be views of a pool that other conversations share. */
  parts: Uint8Array<ArrayBuffer>[];
  hasMore: boolean;
}

export class Codec {
  readonly #ended: Promise<unknown>;
  #parts: Round["parts"] = [];
  #size = 0;
  #isBusy = false;
  #failure: TypeError | undefined;
  #round: PromiseWithResolvers<Round> | undefined;

  constructor(private readonly zlib: Transform) {
    zlib.pause().on("data", (part: Uint8Array<ArrayBuffer>) => {
      this.#parts.push(part);
      this.#size += part.length;
      this.#settle();
    });
    this.#ended = once(zlib, "end").catch((cause: Error) => {
      this.#failure = new TypeError(`The compressed data is not valid: ${cause.message}.`, {
        cause,
      });
      this.#settle();
    });
  }

  /** Without bytes, it ends the input. Call `nextRound` until there is no more. */
  feed(bytes: Uint8Array | undefined): void {
    const finish = (): void => {
      this.#isBusy = false;
      this.#settle();
    };
    this.#isBusy = true;
    if (bytes) {
      this.zlib.write(bytes, (error) => error || finish());
    } else {
      this.zlib.end();
      void this.#ended.then(finish);
    }
  }

  nextRound(): Promise<Round> {
    const round = (this.#round = Promise.withResolvers<Round>());
    this.zlib.resume();
    this.#settle();
    return round.promise;
  }

  #settle(): void {
    const round = this.#round;
    const hasMore = this.#size >= ROUND_BYTES;
    const isDrained = !this.#isBusy && this.zlib.readableLength === 0;
    if (!round || !(hasMore || isDrained || this.#failure)) return;
    this.zlib.pause();
    if (this.#failure) round.reject(this.#failure);
    else round.resolve({ parts: this.#parts, hasMore });
    this.#round = undefined;
    this.#parts = [];
    this.#size = 0;
  }
}
