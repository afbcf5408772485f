import { expect, it } from "vitest";
import { HeldParts } from "../../src/engine/door/held-parts.js";

const write = (...parts) => ({ kind: "file.write", parts, data: "." });

it("gives each part once, so that a short call cannot name a huge file", () => {
  const held = new HeldParts(100);
  held.add("a", "AAAA");
  expect(() => held.join(write("a", "a"))).toThrow("is gone");
});

it("drops the oldest parts to stay within its limit", () => {
  const held = new HeldParts(8);
  for (const key of ["a", "b", "c"]) held.add(key, key.repeat(4));
  expect(() => held.join(write("a"))).toThrow("is gone");
  expect(held.join(write("b", "c"))).toMatchObject({ data: "bbbbcccc." });
});
