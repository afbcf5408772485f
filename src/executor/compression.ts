/** An instance's compression streams. zlib works on another thread, so each chunk is a delivery. */
import { once } from "node:events";
import type { Transform } from "node:stream";
import { types } from "node:util";
import zlib from "node:zlib";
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
  return class CompressionStream extends TransformStream<unknown, Uint8Array> {
    constructor(format: string) {
      super(transformerOver(open(COMPRESSORS, format), instance), undefined, READ_AHEAD);
    }
  };
}

export function createDecompressionStream(instance: Instance): unknown {
  return class DecompressionStream extends TransformStream<unknown, Uint8Array> {
    constructor(format: string) {
      super(transformerOver(open(DECOMPRESSORS, format), instance), undefined, READ_AHEAD);
    }
  };
}

function open(codecs: Codecs, format: string): Transform {
  const create = codecs.get(format);
  if (create) return create({ rejectGarbageAfterEnd: true });
  throw new TypeError(`The format must be one of ${[...codecs.keys()].join(", ")}.`);
}

/** Each input gives all its output as one chunk, so timing cannot move the boundaries. */
function transformerOver(codec: Transform, instance: Instance): Transformer<unknown, Uint8Array> {
  const output: Uint8Array<ArrayBuffer>[] = [];
  codec.on("data", (part: Uint8Array<ArrayBuffer>) => output.push(part));
  const ended = once(codec, "end").catch((cause: Error) => {
    throw new TypeError(`The compressed data is not valid: ${cause.message}.`, { cause });
  });
  const { promise: failed, reject: fail } = Promise.withResolvers<never>();
  ended.catch(fail);
  failed.catch(() => {});

  async function passOn(
    work: Promise<unknown>,
    controller: TransformStreamDefaultController<Uint8Array>,
  ): Promise<void> {
    await instance.awaitNative("zlib", work);
    // A copy, because zlib's buffers may be views of a pool that other conversations share.
    const bytes = await new Blob(output.splice(0)).bytes();
    if (bytes.length > 0) controller.enqueue(bytes);
  }

  return {
    transform(chunk, controller) {
      const bytes = bytesOf(chunk);
      const written = new Promise((resolve) => codec.write(bytes, resolve));
      return passOn(Promise.race([failed, written]), controller);
    },
    flush(controller) {
      codec.end();
      return passOn(ended, controller);
    },
  };
}

function bytesOf(chunk: unknown): Uint8Array {
  if (types.isArrayBuffer(chunk)) return new Uint8Array(chunk);
  if (ArrayBuffer.isView(chunk)) {
    return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  }
  throw new TypeError("A compression stream takes bytes. Pipe text through a TextEncoderStream.");
}
