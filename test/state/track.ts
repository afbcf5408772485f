import jsonPatch from "fast-json-patch";
import { expect, vi } from "vitest";
import { applyPatch } from "../../src/protocol/patch.js";
import { StateTracker } from "../../src/state/tracker.js";

export const clone = (value) => JSON.parse(JSON.stringify(value));

/** Applies a patch with an independent library, which validates every operation. */
export function oracle(document, patch) {
  return jsonPatch.applyPatch(clone(document), clone(patch), true).newDocument;
}

/** A tracker whose `take()` also checks that the patch brings a follower to the same JSON. */
export function track(data, maxBytes = Infinity) {
  const json = JSON.stringify(data);
  const onChange = vi.fn();
  const tracker = new StateTracker(JSON.parse(json), { onChange, maxBytes, bytes: json.length });
  const follower = JSON.parse(json);

  function take() {
    const patch = tracker.takePatch();
    applyPatch(follower, clone(patch));
    expect(JSON.stringify(follower)).toBe(JSON.stringify(tracker.root));
    return patch;
  }
  return { tracker, state: tracker.root, onChange, take };
}

export const items = (count) => Array.from({ length: count }, (_, id) => ({ id, done: false }));

export const add = (path, value) => ({ op: "add", path, value });
export const replace = (path, value) => ({ op: "replace", path, value });
export const remove = (path) => ({ op: "remove", path });
