/**
 * Large content crosses between an agent and the server in several calls, as base64. In one, it
 * would hold up the other conversations of both processes.
 */

/** Content that an agent sends. The door joins the parts to `data` before anything looks at it. */
export interface SentContent {
  /** What the `part` calls that brought its start gave, in order. */
  parts?: string[];
  /** The rest, as base64. */
  data: string;
}

/** Some of a file, as base64, and the size of all of it. */
export interface FilePart {
  data: string;
  sizeBytes: number;
}

export const READ_PART_BYTES = 2 ** 20;
/** A multiple of 3, so that the parts' base64 can be joined as it is. */
const SENT_PART_BYTES = 3 * 2 ** 18;

/** Sends all but the last part ahead, and gives what the call that uses the content must carry. */
export async function sendAhead(
  bytes: Uint8Array,
  toBase64: (part: Uint8Array) => string,
  sendPart: (data: string) => Promise<unknown>,
): Promise<SentContent> {
  let parts: string[] | undefined;
  let rest = bytes;
  while (rest.length > SENT_PART_BYTES) {
    const key = await sendPart(toBase64(rest.subarray(0, SENT_PART_BYTES)));
    (parts ??= []).push(key as string);
    rest = rest.subarray(SENT_PART_BYTES);
  }
  return { parts, data: toBase64(rest) };
}
