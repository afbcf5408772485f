/** An instance's compression streams. zlib works on another thread, so each round of it is a delivery. */
import type { Transform } from "node:stream";
import { types } from "node:util";
import zlib from "node:zlib";
import { Codec, type Round } from "./codec.js";
import type { Instance } from "./instance.js";

type Codecs = Map<string, (options: object) => Transform>;

/** Lets code await its writes before it starts to read, as it can with Node's own streams. */
const READ_AHEAD = { highWaterMark: 2 ** 20, size: (bytes: Uint8Array) => bytes.length };

const COMPRESSORS: Codecs = new Map([
  ["gzip", zlib.createGzip],
  ["deflate", zlib.createDeflate],
  ["deflate-raw", zlib.createDeflateRaw],
  ["brotli", zlib.createBrotliCompress],
]);

const DECOMPRESSORS: Codecs = new Map([
  ["gzip", zlib.createGunzip],
  ["deflate", zlib.createInflate],
  ["deflate-raw", zlib.createInflateRaw],
  ["brotli", zlib.createBrotliDecompress],
]);

export function createCompressionStream(instance: Instance): unknown {
  return class CompressionStream {
    constructor(format: string) {
      Object.assign(this, pairOver(open(COMPRESSORS, format), instance));
    }
  };
}

export function createDecompressionStream(instance: Instance): unknown {
  return class DecompressionStream {
    constructor(format: string) {
      Object.assign(this, pairOver(open(DECOMPRESSORS, format), instance));
    }
  };
}

function open(codecs: Codecs, format: string): Codec {
  const create = codecs.get(format);
  if (create) return new Codec(create({ rejectGarbageAfterEnd: true }));
  throw new TypeError(`The format must be one of ${[...codecs.keys()].join(", ")}.`);
}

function pairOver(codec: Codec, instance: Instance): ReadableWritablePair<Uint8Array, unknown> {
  const output = new TransformStream<Uint8Array, Uint8Array>(undefined, undefined, READ_AHEAD);
  const writer = output.writable.getWriter();

  async function pass(input: () => Uint8Array | undefined): Promise<void> {
    try {
      codec.feed(input());
      for (let hasMore = true; hasMore;) {
        const round = (await instance.awaitNative("zlib", codec.nextRound())) as Round;
        const copy = await new Blob(round.parts).bytes();
        if (copy.length > 0) await writer.write(copy);
        hasMore = round.hasMore;
      }
    } catch (error) {
      await writer.abort(error);
      throw error;
    }
  }

  const writable = new WritableStream({
    start: (controller) => void writer.closed.catch((reason) => controller.error(reason)),
    write: (chunk) => pass(() => bytesOf(chunk)),
    close: () => pass(() => undefined).then(() => writer.close()),
    abort: (reason) => writer.abort(reason),
  });
  return { readable: output.readable, writable };
}

function bytesOf(chunk: unknown): Uint8Array {
  if (types.isArrayBuffer(chunk)) return new Uint8Array(chunk);
  if (ArrayBuffer.isView(chunk)) {
    return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  }
  throw new TypeError("A compression stream takes bytes. Pipe text through a TextEncoderStream.");
}
