/** Random work, restarts and crashes, compared after every step with plain objects. */
import { join } from "node:path";
import * as fc from "fast-check";
import { it } from "vitest";
import { anyLimits, anyStep } from "./model-steps.js";
import { simulate } from "./model.js";
import { sqliteAt, temporaryFolder } from "./sqlite-fixtures.js";

it("agrees with a simple model through folds, full disks, restarts and crashes", async () => {
  const directory = temporaryFolder();
  let runs = 0;
  const steps = fc.array(anyStep, { maxLength: 80, size: "max" });
  const property = fc.property(anyLimits, steps, async (limits, steps) => {
    const { store } = await simulate(sqliteAt(join(directory, `${runs++}.db`), limits), steps);
    await store.close();
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});
