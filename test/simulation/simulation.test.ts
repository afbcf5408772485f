import { describe, expect, it } from "vitest";
import { Simulation, simulate } from "./simulation.js";

const BATCH = 50;
const USUAL_SEEDS = process.env.npm_lifecycle_event === "simulate" ? "0-9999" : "0-149";

/** Cuts one seed, or a range such as `0-149`, into batches. Each is reported as it ends. */
function batchesOf(seeds) {
  if (!/^\d+(-\d+)?$/.test(seeds)) throw new Error("SEEDS takes a seed, or a range such as 0-499.");
  const [first, last = first] = seeds.split("-").map(Number);
  const batches = [];
  for (let seed = first; seed <= last; seed += BATCH) {
    batches.push([seed, Math.min(seed + BATCH - 1, last)]);
  }
  return batches;
}

describe("the server keeps its promises under chaos", () => {
  it.each(batchesOf(process.env.SEEDS ?? USUAL_SEEDS))("seeds %i-%i", async (first, last) => {
    await expect(simulate(first, last - first + 1)).resolves.toBeUndefined();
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
