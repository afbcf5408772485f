/** Compresses logs and snapshots. It runs on the server's thread, so speed comes first. */
import { brotliCompressSync, constants } from "node:zlib";

export { brotliDecompressSync as decompress } from "node:zlib";

const SHORT_BYTES = 16 * 1024;
/**
 * On a long log the lowest is over twice as fast as deflate, and a twentieth larger. A short one
 * takes little time either way, and may be all that a conversation stores.
 */
const QUALITY = { long: 0, short: 2 };
/** As large as a segment. The default would reserve 4 MB for each. */
const WINDOW_BITS = 18;

export function compress(bytes: Buffer): Buffer {
  const params = {
    [constants.BROTLI_PARAM_QUALITY]: bytes.length > SHORT_BYTES ? QUALITY.long : QUALITY.short,
    [constants.BROTLI_PARAM_LGWIN]: WINDOW_BITS,
  };
  return brotliCompressSync(bytes, { params });
}
