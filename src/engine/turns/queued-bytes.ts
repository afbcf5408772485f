/** Inputs stay in memory until their turns end, so one user's are bounded over all their branches. */
import type { JsonValue } from "../../protocol/json.js";
import { jsonLength } from "../../state/json-length.js";
import type { Branches } from "../branches.js";
import { Refusal } from "../refusal.js";
import type { NewInput } from "./inbox.js";

const MAX_WAITING_BYTES = 64 * 2 ** 20;
/** Adding up takes a look at every loaded branch, which an ordinary input is spared. */
const SMALL_INPUT_BYTES = 16 * 1024;

export function requireRoomForInput(branches: Branches, userId: string, input: NewInput): void {
  let bytes = sizeOf(input);
  if (bytes <= SMALL_INPUT_BYTES) return;
  for (const { session, log } of branches.all()) {
    if (session.userId !== userId) continue;
    const { turn, queue } = log.ledger;
    for (const waiting of turn ? [turn.input, ...queue] : queue) bytes += sizeOf(waiting);
  }
  if (bytes <= MAX_WAITING_BYTES) return;
  const message = `A user's unfinished inputs may be ${MAX_WAITING_BYTES} bytes in all. Send it later.`;
  throw new Refusal("QueueFull", message);
}

function sizeOf({ payload, messages = [] }: NewInput): number {
  return jsonLength(payload as JsonValue) + jsonLength(messages);
}
