/** Bytes cross to the host as base64. */

export function isBytes(value: unknown): value is Uint8Array | ArrayBuffer {
  return value instanceof Uint8Array || value instanceof ArrayBuffer;
}

export function toBase64(data: Uint8Array | ArrayBuffer): string {
  return (data instanceof Uint8Array ? data : new Uint8Array(data)).toBase64();
}
