/**
 * A name on disk is any bytes. In one that is not UTF-8, each byte past ASCII stands as a lone
 * surrogate, from U+DC80 to U+DCFF, which no real text holds and JSON can carry.
 */
import { isUtf8 } from "node:buffer";

const ESCAPE = 0xdc00;
const ESCAPED_BYTE = /([\udc80-\udcff])/u;

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return String.fromCharCode(...[...bytes].map((byte) => (byte < 0x80 ? byte : ESCAPE + byte)));
}

export function encodeName(name: string): string | Buffer {
  if (!ESCAPED_BYTE.test(name)) return name;
  const pieces = name.split(ESCAPED_BYTE).map((piece, index) => {
    const isEscaped = index % 2 === 1;
    return isEscaped ? Buffer.of(piece.charCodeAt(0) - ESCAPE) : Buffer.from(piece);
  });
  return Buffer.concat(pieces);
}

export function locate(root: string, path: string): string | Buffer {
  return encodeName(`${root}/${path}`);
}
