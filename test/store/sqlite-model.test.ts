/** Random work, restarts and crashes, compared after every step with plain objects. */
import { join } from "node:path";
import fc from "fast-check";
import { it } from "vitest";
import { anyLimits, anyStep } from "./model-steps.js";
import { simulate } from "./model.js";
import { openParts, temporaryFolder } from "./sqlite-fixtures.js";

function sqliteAt(path, limits) {
  let database;
  return {
    open() {
      const parts = openParts(path, limits);
      database = parts.database;
      database.exec("PRAGMA synchronous = OFF");
      return parts.store;
    },
    // A limit below the file's size means that it may not grow.
    setFull: (isFull) => database.exec(`PRAGMA max_page_count = ${isFull ? 1 : 1_000_000}`),
    crash: () => database.close(),
  };
}

it("agrees with a simple model through folds, full disks, restarts and crashes", async () => {
  const directory = temporaryFolder();
  let runs = 0;
  const steps = fc.array(anyStep, { maxLength: 80, size: "max" });
  const property = fc.asyncProperty(anyLimits, steps, (limits, steps) =>
    simulate(sqliteAt(join(directory, `${runs++}.db`), limits), steps),
  );
  await fc.assert(property, { seed: 1, numRuns: 50 });
});
