/** Compresses logs and snapshots. It runs on the server's thread, so speed comes first. */
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";

const SHORT_BYTES = 16 * 1024;
/** Compressing more than this at once would hold up every other branch. */
const MAX_BYTES = 2 * 2 ** 20;
/**
 * On a long log the lowest is over twice as fast as deflate, and a twentieth larger. A short one
 * takes little time either way, and may be all that a conversation stores.
 */
const QUALITY = { long: 0, short: 2 };
/** As large as a segment. The default would reserve 4 MB for each. */
const WINDOW_BITS = 18;

/** The result is shorter, or else the bytes as they are. */
export function compress(bytes: Buffer): Buffer {
  if (bytes.length > MAX_BYTES) return bytes;
  const params = {
    [constants.BROTLI_PARAM_QUALITY]: bytes.length > SHORT_BYTES ? QUALITY.long : QUALITY.short,
    [constants.BROTLI_PARAM_LGWIN]: WINDOW_BITS,
  };
  const compressed = brotliCompressSync(bytes, { params });
  return compressed.length < bytes.length ? compressed : bytes;
}

/** `size` is that of the bytes that `compress` was given. */
export function decompress(stored: Uint8Array, size: number): Buffer {
  return stored.length === size ? Buffer.from(stored) : brotliDecompressSync(stored);
}
