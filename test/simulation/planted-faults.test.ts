import { afterEach, describe, expect, it, vi } from "vitest";
import { BranchLog } from "../../src/engine/log/branch-log.js";
import { Journal } from "../../src/engine/log/journal.js";
import * as sharedCubbies from "../../src/store/sqlite/shared-cubbies.js";
import { simulate } from "./simulation.js";

/** Why seeds failed, up to the first failure that matches. One fault may break several checks. */
async function failuresUntil(pattern) {
  let messages = "";
  for (let seed = 0; seed < 300 && !pattern.test(messages); seed++) {
    await simulate(seed, 1).catch((error) => (messages += `${error.message}\n`));
  }
  return messages;
}

describe("the simulation catches a planted fault", () => {
  afterEach(() => vi.restoreAllMocks());

  it("showing events before their commit", async () => {
    const { takeAppend } = BranchLog.prototype;
    vi.spyOn(BranchLog.prototype, "takeAppend").mockImplementation(function () {
      const append = takeAppend.call(this);
      this.committed();
      return append;
    });
    const shown = /Commit before show|was shown/;
    expect(await failuresUntil(shown)).toMatch(shown);
  });

  it("acknowledging and sending before the commit", async () => {
    vi.spyOn(BranchLog.prototype, "stored").mockResolvedValue();
    await expect(simulate(0, 50)).rejects.toThrow(/Commit before show|two run ids/);
  });

  it("forgetting a write to a shared cubby", async () => {
    vi.spyOn(sharedCubbies, "findReceipt").mockReturnValue(undefined);
    const repeated = /the row \S+ happened twice/;
    expect(await failuresUntil(repeated)).toMatch(repeated);
  });

  it("repeating a write", async () => {
    const { takeUnwritten } = Journal.prototype;
    vi.spyOn(Journal.prototype, "takeUnwritten").mockImplementation(function () {
      return takeUnwritten.call(this).filter((line) => !/^\["intent".*\/post/.test(line));
    });
    const repeated = /the POST \S+ happened twice/;
    expect(await failuresUntil(repeated)).toMatch(repeated);
  });
});
