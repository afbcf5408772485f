import { type Cipheriv, createCipheriv, createHash } from "node:crypto";

const ZEROS = Buffer.alloc(512);

/** Cryptographic random values that repeat exactly for the same secret seed. */
export class SeededRandom {
  readonly #keystream: Cipheriv;
  #pool: Buffer = Buffer.alloc(0);

  constructor(seed: string) {
    const key = createHash("sha256").update(seed).digest();
    this.#keystream = createCipheriv("aes-256-ctr", key, Buffer.alloc(16));
  }

  bytes(count: number): Buffer {
    while (this.#pool.length < count) {
      this.#pool = Buffer.concat([this.#pool, this.#keystream.update(ZEROS)]);
    }
    const taken = this.#pool.subarray(0, count);
    this.#pool = this.#pool.subarray(count);
    return taken;
  }

  /** From 0 up to 1, with all 53 bits of a double. */
  fraction(): number {
    const bytes = this.bytes(8);
    return ((bytes.readUInt32LE(0) >>> 5) * 2 ** 26 + (bytes.readUInt32LE(4) >>> 6)) / 2 ** 53;
  }

  uuid(): string {
    const bytes = this.bytes(16);
    bytes[6] = (bytes[6]! & 0x0f) | 0x40;
    bytes[8] = (bytes[8]! & 0x3f) | 0x80;
    return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }
}
