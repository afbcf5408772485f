import { setImmediate as nextPass } from "node:timers/promises";

/** Text of this length takes milliseconds to parse or to serialise. */
export const HEAVY_CHARS = 2 ** 20;

/** Another branch's output is read in one pass of the event loop, committed in a later one, and then sent. */
const PASSES = 4;

/** Goes between two heavy steps, so that other streams wait for each of them and not for both. */
export async function makeWay(): Promise<void> {
  for (let pass = 0; pass < PASSES; pass++) await nextPass();
}
