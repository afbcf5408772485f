import fc from "fast-check";
import { expect, it } from "vitest";
import { Conversation } from "../../src/client/index.js";
import { add, clone, oracle } from "../state/track.js";

function follow(state, patch) {
  const conversation = new Conversation("a");
  conversation.loadState({ state, sequenceNumber: 0 });
  conversation.apply({ type: "STATE_DELTA", agentId: "a", patch });
  return conversation;
}

it("patches as an independent library does, and goes stale where that refuses", () => {
  const state = { list: [0, [1, 2], { a: [] }, 3, 4], a: { "a/b": 1, list: [5] } };
  const parent = fc.constantFrom("", "/list", "/list", "/list", "/list/1", "/a", "/a/list");
  const key = fc.constantFrom("0", "1", "2", "3", "4", "6", "-", "a", "a~1b");
  const operation = fc.record({
    op: fc.constantFrom("add", "add", "replace", "remove"),
    path: fc.tuple(parent, key).map((parts) => parts.join("/")),
    value: fc.constantFrom(7, null, "text", [8, 9], { a: 1 }),
  });
  const property = fc.property(fc.array(operation, { size: "medium" }), (operations) => {
    const before = clone({ state, operations });
    const valid = [];
    let expected = state;
    for (const next of operations) {
      try {
        expected = oracle(expected, [next]);
        valid.push(next);
      } catch {
        expect(follow(state, [...valid, next])).toMatchObject({ isStateStale: true, state });
      }
    }
    expect(follow(state, valid).state).toEqual(expected);
    expect({ state, operations }).toEqual(before);
  });
  fc.assert(property, { seed: 2 });
});

it("treats __proto__ as an ordinary key, and never reaches a prototype", () => {
  const { state } = follow({}, [add("/__proto__", { a: 1 }), add("/__proto__/b", 2)]);
  expect(JSON.stringify(state)).toBe('{"__proto__":{"a":1,"b":2}}');

  for (const path of ["/__proto__/x", "/list/__proto__/x", "/constructor/prototype/x"]) {
    expect(follow({ list: [] }, [add(path, 1)]).isStateStale).toBe(true);
  }
  expect([].x).toBeUndefined();
});
