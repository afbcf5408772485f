/** What the store's work costs, in rows and pages as PostgreSQL counts them. */
import { expect, it } from "vitest";
import {
  IDLE,
  claimWriter,
  createSession,
  event,
  keyOf,
  newWriter,
  note,
  pointAt,
  readBackward,
  readForward,
  searchIds,
} from "../store/fixtures.js";
import { openNode, usePostgres } from "../store/postgres-fixtures.js";
import { queryOnce } from "../support/postgres.js";

const postgres = usePostgres({ fsync: "off", autovacuum: "off" });

/** A connection reports its counts as it ends. */
async function closeAndCount(store, url, sql) {
  await store.close();
  const others = "SELECT FROM pg_stat_activity WHERE application_name = 'node'";
  await expect.poll(() => queryOnce(url, others)).toEqual([]);
  return queryOnce(url, sql);
}

it("packs a reply that was streamed in many commits, and reads it the same meanwhile", async () => {
  const url = await postgres.createDatabase();
  const store = await openNode(url);
  const { key, epoch, write } = await newWriter(store, "a");
  const log = Array.from({ length: 500 }, (_, n) => (n % 5 ? event : note)(`${n} é`.repeat(40)));
  for (const [n, record] of log.entries()) {
    await write([record]);
    if (n % 20 === 0) expect(await readForward(store, key)).toEqual(log.slice(0, n + 1));
  }
  const stored = () =>
    queryOnce(url, "SELECT is_packed, length(body) AS bytes FROM dormer.segments");
  await expect.poll(async () => (await stored()).length).toBeLessThan(100);

  store.release(key, epoch);
  await expect.poll(async () => (await stored()).every((row) => row.is_packed)).toBe(true);
  const rows = await stored();
  expect(rows.length).toBeLessThan(10);
  expect(rows.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThan(log.join("").length / 5);
  expect(await readBackward(store, key, log.length)).toEqual(log);
  for (const position of [1, 251, 499]) {
    const start = await store.locate(key, pointAt(log, position + 1).sequence);
    const [segment] = await store.readFrom(key, start.position);
    expect(segment.start).toEqual(pointAt(log, start.position));
    expect(segment.records).toContain(log[position]);
  }
});

it("updates a busy session's rows in place", async () => {
  const url = await postgres.createDatabase();
  const store = await openNode(url);
  const { write } = await newWriter(store, "a");
  for (let time = 1001; time <= 1200; time++) {
    await write([event(time)], { summary: { ...IDLE, lastActivity: time } });
  }
  const moved =
    "SELECT sum(n_tup_upd - n_tup_hot_upd)::int AS rows FROM pg_stat_user_tables WHERE relname <> 'segments'";
  const [{ rows }] = await closeAndCount(store, url, moved);
  expect(rows).toBeLessThan(10);
});

it("reads no more for a turn or a search among many sessions, with plans made for one", async () => {
  async function pagesRead(crowd) {
    const url = await postgres.createDatabase();
    const filler = await openNode(url, "filler");
    const store = await openNode(url);
    await useEverything(store, "first", 1000);
    await queryOnce(url, "ANALYZE");
    await useEverything(store, "planned", 2000);
    const add = async (_, n) => {
      const fields = { createdAt: 1000 * n, metadata: { plan: "free" } };
      const writer = await newWriter(filler, `s${n}`, fields);
      return writer.next([event(n)], { marks: [["input", ""]], journal: { lines: [note(n)] } });
    };
    await filler.commit(await Promise.all(Array.from({ length: crowd }, add)));
    await filler.close();
    const own = "SELECT FROM pg_stat_activity WHERE application_name = 'filler'";
    await expect.poll(() => queryOnce(url, own)).toEqual([]);
    await queryOnce(url, "SELECT pg_stat_reset()");

    for (let n = 0; n < 20; n++) await useEverything(store, `late ${n}`, 1e9 + 5000 * n);
    const tables = `SELECT sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read)::int
      AS pages FROM pg_statio_user_tables`;
    return (await closeAndCount(store, url, tables))[0].pages;
  }
  expect(await pagesRead(10_000)).toBeLessThan(1.6 * (await pagesRead(1000)));
});

async function useEverything(store, id, time) {
  await createSession(store, id, { createdAt: time, metadata: { plan: "free", topic: id } });
  await store.getSession(id);
  const { key, epoch, write } = await claimWriter(store, id);
  await store.listGrants(id);
  await store.listValues({ sessionId: id });
  await store.listBranches(id);
  await store.findMark(key, "input");
  await write([event(1)], {
    summary: { ...IDLE, lastActivity: time + 1000 },
    marks: [["input", "run"]],
    journal: { keep: 0, lines: [note(1)] },
  });
  await readForward(store, keyOf(id));
  await readBackward(store, key, 1);
  await store.locate(key, 1);
  await store.updateSession(id, time + 2000, (metadata) => metadata);
  await store.nextWakes(9, 0);
  for (const sortBy of ["createdAt", "lastActivity"]) {
    for (const filter of [{}, { userId: "user" }, { metadata: { plan: "free", topic: id } }]) {
      expect((await searchIds(store, { sortBy, limit: 5, ...filter }))[0]).toBe(id);
    }
    await searchIds(store, { sortBy, limit: 5, after: { time: 500_000, id: "s500" } });
  }
  store.release(key, epoch);
}
