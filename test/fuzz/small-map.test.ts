import * as fc from "fast-check";
import { expect, it } from "vitest";
import { SmallMap } from "../../src/executor/small-map.js";

it("holds what a Map would, in the same order", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("set", "delete"), fc.nat(3)), { size: "medium" });
  const property = fc.property(steps, (changes) => {
    const [small, model] = [new SmallMap(), new Map()];
    changes.forEach(([method, key], step) => {
      small[method](key, { step });
      model[method](key, { step });
      expect([small.size, small.values()]).toEqual([model.size, [...model.values()]]);
      for (const any of [0, 1, 2, 3]) expect(small.get(any)).toEqual(model.get(any));
    });
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
