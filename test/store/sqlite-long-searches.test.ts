import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { Reports } from "../../src/store/sqlite/reports.js";
import { createSession, newWriter } from "./fixtures.js";
import { openParts, temporaryFolder } from "./sqlite-fixtures.js";

const COUNT = 5000;
const QUERY = { sortBy: "lastActivity", sortDirection: "desc", offset: 0, limit: 3 };

/** Half are odd and half are even, and only the first three are also in the other's group. */
async function crowdedStore() {
  const { store, database } = openParts(join(temporaryFolder(), "dormer.db"));
  await Promise.all(
    Array.from({ length: COUNT }, (_, n) => {
      const metadata = n < 3 ? { odd: "yes", even: "yes" } : { [n % 2 ? "odd" : "even"]: "yes" };
      return createSession(store, `s${n}`, { lastActivity: 2000 + n, metadata });
    }),
  );
  const search = async (query) =>
    (await store.searchSessions({ ...QUERY, ...query })).map(({ id }) => id);
  return { store, search, reads: vi.spyOn(database, "all") };
}

it("leaves a far offset, and a search for two common terms, to another thread", async () => {
  const { store, search, reads } = await crowdedStore();
  const { write } = await newWriter(store, "active");
  await write([], {
    summary: { lastActivity: 9000, messageCount: 0, wakeAt: null, pinnedBundle: null },
  });
  reads.mockClear();

  expect(await search({ offset: COUNT - 1 })).toEqual(["s1", "s0"]);
  expect(await search({ metadata: { odd: "yes", even: "yes" } })).toEqual(["s2", "s1", "s0"]);
  expect(reads).not.toHaveBeenCalled();
  expect(await search({ limit: 2 })).toEqual(["active", `s${COUNT - 1}`]);
  expect(reads).toHaveBeenCalledOnce();
  await store.close();
});

it("gives no session that has gone, or ceased to match, while it searched", async () => {
  const { store, search } = await crowdedStore();
  const { run } = Reports.prototype;
  const spy = vi.spyOn(Reports.prototype, "run").mockImplementation(async function (...request) {
    const found = await run.apply(this, request);
    await Promise.all([store.deleteSession("s2"), store.updateSession("s1", 1, () => ({}))]);
    return found;
  });
  onTestFinished(() => spy.mockRestore());
  expect(await search({ metadata: { odd: "yes", even: "yes" } })).toEqual(["s0"]);
  await store.close();
});
