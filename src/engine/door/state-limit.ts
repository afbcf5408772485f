/**
 * The server's own check of `limits.stateBytes`, for bundles that lack the runtime's exact one.
 * A state is measured once after it loads, and then only when its patches could have used up the
 * room that was left, or an eighth of the limit if that is more. So the cost follows the patches,
 * and a state can pass its limit by that eighth at most.
 */
import { namedError } from "../../protocol/errors.js";
import type { JsonObject, PatchOperation } from "../../protocol/json.js";
import { patched } from "../../protocol/patch.js";
import { jsonLength } from "../../state/json-length.js";

const SLACK = 1 / 8;

/** `growth` is the most that the state can have grown since it had this `size`. */
const measurements = new WeakMap<JsonObject, { size: number; growth: number }>();

export function requireRoomForState(
  before: JsonObject | undefined,
  after: JsonObject,
  limit: number,
): void {
  const size = jsonLength(after);
  refuseGrowth(before ?? {}, size, limit);
  measurements.set(after, { size, growth: 0 });
}

export function requireRoomForPatch(
  state: JsonObject,
  patch: PatchOperation[],
  limit: number,
): void {
  const last = measurements.get(state);
  if (last) {
    last.growth += jsonLength(patch);
    if (last.growth <= Math.max(limit - last.size, limit * SLACK)) return;
  }
  const size = jsonLength(patched(state, patch));
  refuseGrowth(state, size, limit);
  // A state that has crept over its limit gets no new slack.
  if (size <= Math.max(limit, last?.size ?? size)) measurements.set(state, { size, growth: 0 });
}

/** A state that is over a lowered limit may still shrink. */
function refuseGrowth(before: JsonObject, size: number, limit: number): void {
  if (size <= limit || size <= jsonLength(before)) return;
  throw namedError(
    "StateLimitError",
    `This would grow the state to ${size} bytes, and limits.stateBytes is ${limit}. ` +
      "Remove what is no longer needed, or raise that limit.",
  );
}
