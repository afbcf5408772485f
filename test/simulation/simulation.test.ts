import { afterEach, describe, expect, it, vi } from "vitest";
import { BranchLog } from "../../src/engine/log/branch-log.js";
import { Journal } from "../../src/engine/log/journal.js";
import { SqliteStore } from "../../src/store/sqlite/sqlite-store.js";
import { Simulation } from "./simulation.js";

const BATCH = 50;
const COUNT = process.env.npm_lifecycle_event === "simulate" ? 10_000 : 150;
const ONLY = process.env.SEED;

async function simulate(first, count) {
  for (let seed = first; seed < first + count; seed++) {
    await new Simulation(seed).run().catch((cause) => {
      throw new Error(`${cause.message}\nRepeat it with: SEED=${seed} npm run simulate`, { cause });
    });
  }
}

describe("the server keeps its promises under chaos", () => {
  const firsts = Array.from({ length: COUNT / BATCH }, (_, index) => index * BATCH);
  it.each(ONLY ? [Number(ONLY)] : firsts)("from seed %i", async (first) => {
    await expect(simulate(first, ONLY ? 1 : BATCH)).resolves.toBeUndefined();
  });

  it.each([1334, 1904])("when a read is in flight at one crash of two: seed %i", async (seed) => {
    await expect(simulate(seed, 1)).resolves.toBeUndefined();
  });

  it("when an event is heard after a read that a field had cached", async () => {
    await expect(simulate(3122, 1)).resolves.toBeUndefined();
  });

  it("does the same again for the same seed", async () => {
    const story = async (seed) => {
      const simulation = new Simulation(seed);
      await simulation.run();
      const events = simulation.clients.map(({ viewer }) => viewer.events);
      return JSON.stringify([events, simulation.fetches]).replace(/\b[0-9a-z]{18,22}-/g, "");
    };
    for (const seed of [1, 2, 3]) expect(await story(seed)).toBe(await story(seed));
  });
});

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
    await expect(simulate(0, BATCH)).rejects.toThrow(/Commit before show|two run ids/);
  });

  it("forgetting a write to a shared cubby", async () => {
    vi.spyOn(SqliteStore.prototype, "findReceipt").mockResolvedValue(undefined);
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
