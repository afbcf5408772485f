import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { PatchBuffer } from "../../src/protocol/patch-buffer.js";
import {
  applyPatch,
  patched,
  PatchError,
  pointerTo,
  topLevelKey,
} from "../../src/protocol/patch.js";
import { add, clone, oracle, remove, replace } from "./track.js";

function inPlace(document, patch) {
  applyPatch(document, patch);
  return document;
}

describe.each([
  ["applyPatch", inPlace],
  ["patched", patched],
])("%s", (_name, apply) => {
  it("adds, replaces and removes in objects and arrays", () => {
    const patch = [
      add("/list/-", 3),
      add("/list/0", 0),
      remove("/list/1"),
      replace("/list/1", { a: 1 }),
      add("/list/1/b", 2),
      remove("/gone"),
      add("/a~1b~01", null),
      add("/", "empty"),
    ];
    expect(apply({ list: [1, 2], gone: 1 }, patch)).toEqual({
      list: [0, { a: 1, b: 2 }, 3],
      "a/b~1": null,
      "": "empty",
    });
  });

  it.each([
    null,
    { op: "add", value: 1 },
    { op: "add", path: "/x" },
    { op: "move", path: "/x", from: "/n" },
    replace("", {}),
    add("x", 1),
    add("/~2", 1),
    add("/missing/x", 1),
    add("/n/x", 1),
    add("/list/3", 1),
    add("/list/01", 1),
    add("/list/-1", 1),
    add("/list/", 1),
    add("/list/01/x", 1),
    add("/list/length/x", 1),
    replace("/list/length", 0),
    replace("/list/2", 1),
    replace("/list/-", 1),
    replace("/missing", 1),
    remove("/list/-"),
    remove("/toString"),
    remove("/__proto__"),
    add("/__proto__/polluted", true),
    add("/list/__proto__/polluted", true),
    add("/constructor/prototype/polluted", true),
  ])("refuses %j", (operation) => {
    expect(() => apply({ n: 1, list: [1, {}] }, [operation])).toThrow(PatchError);
    expect([].polluted).toBeUndefined();
  });

  it("refuses a patch that is not an array", () => {
    expect(() => apply({}, add("/x", 1))).toThrow(PatchError);
  });

  it("treats __proto__ as an ordinary key", () => {
    const added = apply({}, [add("/__proto__", { a: 1 })]);
    const result = apply(added, [add("/__proto__/b", 2)]);
    expect(JSON.stringify(result)).toBe('{"__proto__":{"a":1,"b":2}}');
    expect(Object.getPrototypeOf(result)).toBe(Object.prototype);
  });

  it("splices in more items than a call can take as arguments", () => {
    const numbers = Array.from({ length: 300_000 }, (_, index) => index);
    const patch = [remove("/list/1"), ...numbers.map((n) => add(`/list/${n + 1}`, n))];
    const { list } = apply({ list: ["first", "gone", "last"] }, patch);
    expect(list.join()).toBe(["first", ...numbers, "last"].join());
  });

  it("agrees with an independent library on valid and invalid patches", async () => {
    const document = { list: [0, [1, 2], { a: [] }, 3, 4], a: { "a/b": 1, list: [5] } };
    const parent = fc.constantFrom("", "/list", "/list", "/list", "/list/1", "/a", "/a/list");
    const key = fc.constantFrom("0", "1", "2", "3", "4", "6", "-", "a", "a~1b");
    const operation = fc.record({
      op: fc.constantFrom("add", "add", "replace", "remove"),
      path: fc.tuple(parent, key).map((parts) => parts.join("/")),
      value: fc.constantFrom(7, null, "text", [8, 9], { a: 1 }),
    });
    const property = fc.property(fc.array(operation, { size: "medium" }), (operations) => {
      const valid = [];
      let expected = document;
      for (const next of operations) {
        try {
          expected = oracle(expected, [next]);
          valid.push(next);
        } catch {
          expect(() => apply(clone(document), clone([...valid, next]))).toThrow(PatchError);
        }
      }
      expect(apply(clone(document), clone(valid))).toEqual(expected);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });

  it("agrees with it on edits scattered through a long array", async () => {
    const document = { list: Array.from({ length: 1000 }, (_, index) => index) };
    const operation = fc.record({
      op: fc.constantFrom("add", "replace", "remove"),
      path: fc.nat(900).map((index) => `/list/${index}`),
      value: fc.string(),
    });
    const property = fc.property(fc.array(operation, { size: "medium" }), (patch) => {
      expect(apply(clone(document), patch)).toEqual(oracle(document, patch));
    });
    await fc.assert(property, { seed: 2 });
  });
});

describe("patched", () => {
  it("leaves the document and the patch alone, and shares what did not change", () => {
    const document = { a: { list: [{ n: 1 }, { n: 2 }] }, b: {} };
    const patch = [replace("/a/list/0/n", 5), add("/c", []), add("/c/0", 1)];
    const before = clone({ document, patch });
    const result = patched(document, patch);
    expect(result).toEqual({ a: { list: [{ n: 5 }, { n: 2 }] }, b: {}, c: [1] });
    expect({ document, patch }).toEqual(before);
    expect(result.b).toBe(document.b);
    expect(result.a.list[1]).toBe(document.a.list[1]);
  });
});

describe("pointers", () => {
  it.each(["plain", "", "a/b", "~", "~1", "/~0/"])("carry the key %j there and back", (key) => {
    expect(oracle({}, [add(pointerTo(key), 1)])).toEqual({ [key]: 1 });
    expect(topLevelKey(pointerTo(key))).toBe(key);
    expect(topLevelKey(`${pointerTo(key)}/0/x`)).toBe(key);
  });
});

describe("PatchBuffer", () => {
  function coalesce(operations) {
    const buffer = new PatchBuffer();
    for (const operation of operations) buffer.push(Object.freeze(operation));
    return buffer.operations;
  }

  it("merges primitive replacements into the first position, with the last value", () => {
    const patch = [replace("/a", 1), replace("/b", null), replace("/a", 2), replace("/b", "x")];
    expect(coalesce(patch)).toEqual([replace("/a", 2), replace("/b", "x")]);
  });

  it.each([add("/b", 1), remove("/b"), replace("/b", {})])("does not merge across %j", (other) => {
    const patch = [replace("/a", 1), other, replace("/a", 2)];
    expect(coalesce(patch)).toEqual(patch);
  });

  it("gives the same patch wherever the operations were cut into batches", async () => {
    const operation = fc.record({
      op: fc.constantFrom("replace", "replace", "replace", "add"),
      path: fc.constantFrom("/a", "/b", "/c"),
      value: fc.constantFrom(1, 2, null, []),
    });
    const property = fc.property(fc.array(fc.array(operation)), (batches) => {
      expect(coalesce(batches.flatMap(coalesce))).toEqual(coalesce(batches.flat()));
    });
    await fc.assert(property, { seed: 3 });
  });
});
