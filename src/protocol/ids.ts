import { flat } from "./flat.js";

const RANDOM_BYTES = 6;
const TIME_DIGITS = 11;
const STAMPS_PER_MS = 1000;

let lastStamp = 0;
let suffix: string | undefined;

/**
 * A unique id that sorts after every earlier one from this process. Order keeps index writes
 * local, and lets a branch see that an `inputId` is new without looking it up. Not a secret.
 */
export function orderedId(): string {
  suffix ??= crypto
    .getRandomValues(new Uint8Array(RANDOM_BYTES))
    .reduce((number, byte) => number * 256 + byte, 0)
    .toString(36);
  lastStamp = Math.max(lastStamp + 1, Date.now() * STAMPS_PER_MS);
  return flat(lastStamp.toString(36).padStart(TIME_DIGITS, "0"), suffix);
}
