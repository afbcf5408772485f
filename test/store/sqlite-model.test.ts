/** Random work, restarts and crashes, compared after every step with plain objects. */
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { isEventRecord } from "../../src/store/store.js";
import {
  IDLE,
  bundle,
  event,
  note,
  pointAt,
  readBackward,
  readForward,
  searchIds,
  session,
} from "./fixtures.js";
import { openParts, temporaryFolder } from "./sqlite-fixtures.js";

const IDS = ["a", "b", "c\0", "d"];
const MARKS = ["m", "m\0", "\ud800"];
const BUNDLES = ["one", "two"];

const id = fc.constantFrom(...IDS);
const time = fc.integer({ min: 0, max: 20 });
const text = fc
  .tuple(fc.string({ unit: "binary", maxLength: 4 }), fc.constantFrom(1, 1, 1, 50, 2000))
  .map(([part, times]) => part.repeat(times));
const lines = fc.array(fc.oneof(text.map(event), text.map(note)), { maxLength: 3 });
const metadata = fc.dictionary(fc.constantFrom("x", "y"), fc.constantFrom("1", "2"), {
  noNullPrototype: true,
});
const append = fc.record({
  id,
  records: lines,
  summary: fc.record({
    lastActivity: time,
    messageCount: fc.nat(),
    wakeAt: fc.option(time, { freq: 2 }),
    pinnedBundle: fc.option(fc.constantFrom(...BUNDLES), { freq: 2 }),
  }),
  journal: fc.option(
    fc.record({ keep: fc.option(fc.nat(5), { nil: undefined, freq: 2 }), lines }),
    { nil: undefined },
  ),
  marks: fc.array(fc.tuple(fc.constantFrom(...MARKS), text), { maxLength: 2 }),
  snapshotBody: fc.option(text.map(note), { freq: 2 }),
});

const step = (weight, action, fields = {}) => ({
  weight,
  arbitrary: fc.record({ action: fc.constant(action), ...fields }),
});
const anyStep = fc.oneof(
  step(5, "create", { id, userId: fc.constantFrom("u", "v"), time, metadata }),
  step(12, "commit", { appends: fc.array(append, { maxLength: 4 }), isDiskFull: fc.boolean() }),
  step(2, "update", { id, time, metadata }),
  step(1, "delete", { id }),
  step(1, "release", { id }),
  step(1, "prune"),
  step(2, "restart", { isCrash: fc.boolean() }),
);
const anyLimits = fc.record({
  branchBytes: fc.constantFrom(1, 200, 1e6),
  tailBytes: fc.constantFrom(1, 4000, 1e6),
  branches: fc.constantFrom(1, 2, 100),
  stepBytes: fc.constantFrom(1, 1e6),
});

class Simulation {
  /** In order of creation. */
  sessions = new Map();
  created = 0;
  path;
  limits;
  store;
  database;

  constructor(path, limits) {
    this.path = path;
    this.limits = limits;
    this.open();
  }

  open() {
    Object.assign(this, openParts(this.path, this.limits));
    this.database.exec("PRAGMA synchronous = OFF");
  }

  async create({ id, userId, time, metadata }) {
    const row = session(id, { userId, createdAt: time, lastActivity: time, metadata });
    const key = `key${this.created++}`;
    const isNew = !this.sessions.has(id);
    expect(await this.store.createSession(row, { key, id: "main" })).toBe(isNew);
    if (!isNew) return;
    const summary = { ...IDLE, lastActivity: time };
    this.sessions.set(id, { row, key, summary, log: [], journal: [], marks: new Map() });
  }

  async commit({ appends, isDiskFull }) {
    const wanted = appends.filter(({ id }) => this.sessions.has(id));
    for (const { id } of wanted) {
      this.sessions.get(id).epoch ??= (await this.store.claim(id, "main")).epoch;
    }
    const after = structuredClone(this.sessions);
    const batch = wanted.map((change) => applyAppend(after.get(change.id), change));

    // A limit below the file's size means that it may not grow.
    if (isDiskFull) this.database.exec("PRAGMA max_page_count = 1");
    const [result] = await Promise.allSettled([this.store.commit(batch)]);
    this.database.exec("PRAGMA max_page_count = 1000000");
    if (isDiskFull && result.status === "rejected") {
      expect(result.reason.message).toMatch("full");
    } else {
      expect(result).toMatchObject({ value: [] });
      this.sessions = after;
    }
  }

  async update({ id, time, metadata }) {
    const row = this.sessions.get(id)?.row;
    if (row) Object.assign(row, { metadata, lastActivity: Math.max(row.lastActivity, time) });
    expect(await this.store.updateSession(id, time, () => metadata)).toEqual(row);
  }

  async delete({ id }) {
    expect(await this.store.deleteSession(id)).toBe(this.sessions.delete(id));
  }

  release({ id }) {
    const model = this.sessions.get(id);
    if (!model?.epoch) return;
    this.store.release(model.key, model.epoch);
    model.epoch = undefined;
  }

  async prune() {
    await Promise.all(BUNDLES.map((hash) => this.store.putBundle(hash, bundle(hash))));
    await this.store.pruneBundles([]);
    const pins = [...this.sessions.values()].map((model) => model.summary.pinnedBundle);
    for (const hash of BUNDLES) {
      expect((await this.store.getBundle(hash)) !== undefined).toBe(pins.includes(hash));
    }
  }

  async restart({ isCrash }) {
    if (isCrash) this.database.close();
    else await this.store.close();
    this.open();
    for (const model of this.sessions.values()) model.epoch = undefined;
  }
}

/** Changes the model, and returns the append that should do the same to the store. */
function applyAppend(model, { records, summary, journal, marks, snapshotBody }) {
  const start = pointAt(model.log);
  model.log.push(...records);
  model.summary = summary;
  model.row.lastActivity = Math.max(model.row.lastActivity, summary.lastActivity);
  if (journal) model.journal = [...model.journal.slice(0, journal.keep), ...journal.lines];
  for (const [name, value] of marks) model.marks.set(name, value);
  const snapshot = snapshotBody ? { at: pointAt(model.log), body: snapshotBody } : undefined;
  model.snapshot = snapshot ?? model.snapshot;
  return { key: model.key, epoch: model.epoch, start, records, summary, journal, marks, snapshot };
}

async function checkSession(store, model) {
  const { row, key, log } = model;
  expect(await store.getSession(row.id)).toEqual(row);

  const claim = await store.claim(row.id, "main");
  expect(claim.branch).toMatchObject({ ...model.summary, key, head: pointAt(log) });
  expect(claim.journal).toEqual(model.journal);
  expect(claim.snapshot).toEqual(model.snapshot);
  if (model.epoch) model.epoch = claim.epoch;
  else store.release(key, claim.epoch);

  const middle = log.length >> 1;
  expect(await readBackward(store, key, middle)).toEqual(log.slice(0, middle));
  expect(await readForward(store, key, middle)).toEqual(log.slice(middle));
  for (const name of MARKS) expect(await store.findMark(key, name)).toBe(model.marks.get(name));

  const { sequence } = pointAt(log, middle);
  if (sequence === 0) return;
  const start = await store.locate(key, sequence);
  expect(start).toEqual(pointAt(log, start.position));
  const [{ records }] = await store.readFrom(key, start.position);
  expect(start.sequence).toBeLessThan(sequence);
  expect(start.sequence + records.filter(isEventRecord).length).toBeGreaterThanOrEqual(sequence);
}

async function checkLists(store, models) {
  const waking = models.filter((model) => model.summary.wakeAt !== null);
  waking.sort((a, b) => a.summary.wakeAt - b.summary.wakeAt);
  const wakes = await store.nextWakes(9, 0);
  expect(wakes.map((branch) => branch.key)).toEqual(waking.map((model) => model.key));

  for (const filter of [{}, { userId: "u" }, { userId: "v", metadata: { x: "1" } }]) {
    const ids = models
      .map((model) => model.row)
      .filter((row) => !filter.userId || row.userId === filter.userId)
      .filter((row) => !filter.metadata || row.metadata.x === filter.metadata.x)
      .sort((a, b) => a.lastActivity - b.lastActivity)
      .map((row) => row.id);
    expect(await searchIds(store, filter)).toEqual(ids.toReversed());
    const page = { ...filter, sortDirection: "asc", offset: 1, limit: 2 };
    expect(await searchIds(store, page)).toEqual(ids.slice(1, 3));
  }
}

it("agrees with a simple model through folds, full disks, restarts and crashes", async () => {
  const directory = temporaryFolder();
  let runs = 0;
  const steps = fc.array(anyStep, { maxLength: 80, size: "max" });
  const property = fc.asyncProperty(anyLimits, steps, async (limits, steps) => {
    const simulation = new Simulation(join(directory, `${runs++}.db`), limits);
    for (const step of steps) {
      await simulation[step.action](step);
      const models = [...simulation.sessions.values()];
      for (const model of models) await checkSession(simulation.store, model);
      await checkLists(simulation.store, models);
    }
    await simulation.store.close();
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});
