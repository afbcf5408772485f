import { describe, expect, it } from "vitest";
import { applyPatch } from "../../src/protocol/patch.js";
import { StateTracker } from "../../src/state/tracker.js";

/** Runs `change`, and gives what the patch alone makes of the same data. */
function saved(change, data = {}) {
  const options = { onChange() {}, maxBytes: 1e6, bytes: JSON.stringify(data).length };
  const tracker = new StateTracker(structuredClone(data), options);
  change(tracker.root);
  tracker.initializers.passOnAll();
  applyPatch(data, tracker.takePatch());
  return data;
}

describe("a value that fills a missing key", () => {
  it("passes on a change made in the same expression", () => {
    const data = saved(
      (state) => {
        (state.items ??= []).push("a");
        (state.items ??= []).push("b");
        ((state.users ??= {}).sam ??= { id: state.next++, visits: 0 }).visits++;
      },
      { next: 0 },
    );
    expect(data).toEqual({ next: 1, items: ["a", "b"], users: { sam: { id: 0, visits: 1 } } });
  });

  it("groups as plain code does, however many groups there are", () => {
    const group = (state) => {
      state.groups = {};
      const { groups } = state;
      for (let n = 0; n < 200; n++) (groups[n % 50] ??= []).push(n);
      return state;
    };
    expect(saved(group)).toEqual(group({}));
  });

  it("can be held, and its changes read back from the state", () => {
    saved((state) => {
      const cart = (state.cart ??= { items: [] });
      state.other = 1;
      cart.items.push("tea");
      expect(state.cart.items).toEqual(["tea"]);
    });
  });

  it("refuses to guess when the state's copy has changed too", () => {
    const change = (state) => {
      const items = (state.items ??= []);
      const stored = state.items;
      stored.push(1);
      items.push(2);
    };
    expect(() => saved(change)).toThrow("state.items cannot be changed both");
  });

  it("is still a copy when it holds other parts of the state", () => {
    const change = (state) => {
      state.backup ??= { items: state.items };
      state.items.push(2);
    };
    expect(saved(change, { items: [1] })).toEqual({ items: [1, 2], backup: { items: [1] } });
  });
});
