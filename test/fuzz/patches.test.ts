import * as fc from "fast-check";
import { expect, it } from "vitest";
import { PatchError, applyPatch, patched } from "../../src/protocol/patch.js";
import { anyJson, awkwardText, nearly } from "./arbitraries.js";

const DOCUMENT = JSON.stringify({ list: [0, [1], { a: null }], a: { "a/b": 1 }, text: "abc" });

const segment = fc.oneof(
  fc.constantFrom(
    "list",
    "a",
    "text",
    "1",
    "2",
    "01",
    "1e0",
    "4294967295",
    "a~1b",
    "~",
    "prototype",
  ),
  awkwardText,
);
const operation = fc.oneof(
  fc.record({
    op: fc.constantFrom("add", "add", "replace", "remove", "move"),
    path: fc.array(segment, { maxLength: 3 }).map((keys) => keys.map((key) => `/${key}`).join("")),
    value: anyJson,
  }),
  nearly([
    { op: "add", path: "/list/-", value: {} },
    { op: "add", path: "/__proto__", value: { polluted: true } },
    { op: "add", path: "/__proto__/polluted", value: true },
    { op: "remove", path: "/list/0" },
  ]),
);

function outcomeOf(work) {
  try {
    return JSON.stringify(work(), requirePlainJson);
  } catch (error) {
    if (error instanceof PatchError) return error.message;
    throw error;
  }
}

function requirePlainJson(_key, value) {
  expect(value).toBeDefined();
  if (Array.isArray(value)) expect(Object.keys(value)).toHaveLength(value.length);
  else if (value && typeof value === "object")
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
  return value;
}

it("turns any patch into plain JSON or a PatchError, the same in place as on a copy", async () => {
  const patches = fc.oneof(
    { arbitrary: fc.array(operation, { maxLength: 4 }), weight: 9 },
    anyJson,
  );
  const property = fc.property(patches.map(JSON.stringify), (patch) => {
    const document = JSON.parse(DOCUMENT);
    const onCopy = outcomeOf(() => patched(document, JSON.parse(patch)));
    expect(JSON.stringify(document)).toBe(DOCUMENT);
    const inPlace = outcomeOf(() => {
      applyPatch(document, JSON.parse(patch));
      return document;
    });
    expect(inPlace).toBe(onCopy);
    expect(Object.keys(Object.prototype)).toEqual([]);
  });
  await fc.assert(property, { seed: 1, numRuns: 3000 });
});
