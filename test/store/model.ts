/** Does each step both to a store and to plain objects. */
import { expect } from "vitest";
import { IDLE, bundle, bytes, pages, pointAt, session } from "./fixtures.js";
import { check } from "./model-checks.js";
import { BUNDLES } from "./model-steps.js";

/** `backend` can `open` its store, `setFull` its disk, and `crash`. The store is left open. */
export async function simulate(backend, steps) {
  const simulation = new Simulation(backend, await backend.open());
  for (const step of steps) {
    await simulation[step.action](step);
    await check(simulation);
  }
  return simulation;
}

/** `log` holds inherited records too, and the branch's own begin at `first`. */
function branchModel(row, log) {
  const holdings = { marks: new Map(), blobs: new Map(), receipts: [], checkpoints: [] };
  return { row, log: [...log], first: log.length, journal: [], ...holdings };
}

class Simulation {
  /** Sessions and branches are in order of creation. */
  model = { sessions: new Map(), branches: [], values: new Map(), shared: new Map() };
  counter = 0;
  backend;
  store;

  constructor(backend, store) {
    this.backend = backend;
    this.store = store;
  }

  branch(pick, { branches } = this.model) {
    return branches[pick % branches.length];
  }

  async create({ id, userId, time, metadata }) {
    const row = session(id, { userId, createdAt: time, lastActivity: time, metadata });
    const names = { key: `key${this.counter++}`, id: "main" };
    const isNew = !this.model.sessions.has(id);
    expect(await this.store.createSession(row, names)).toBe(isNew);
    if (!isNew) return;
    this.model.sessions.set(id, { row, values: new Map() });
    const times = { createdAt: time, lastActivity: time };
    const main = { ...IDLE, ...names, ...times, sessionId: id, head: pointAt([]), details: {} };
    this.model.branches.push(branchModel(main, []));
  }

  async fork({ pick, id, time, summary }) {
    const source = this.branch(pick);
    if (!source) return;
    const row = { ...source.row, ...summary, id, key: `key${this.counter++}`, createdAt: time };
    const isNew = !this.model.branches.some(
      (other) => other.row.sessionId === row.sessionId && other.row.id === id,
    );
    expect(await this.store.createBranch(row)).toBe(isNew);
    if (!isNew) return;
    this.model.branches.push(branchModel(row, source.log));
    noteActivity(this.model, row.sessionId, row.lastActivity);
  }

  async commit({ appends, isDiskFull }) {
    if (this.model.branches.length === 0) return;
    for (const { pick } of appends) {
      const branch = this.branch(pick);
      branch.epoch ??= (await this.store.claim(branch.row.sessionId, branch.row.id)).epoch;
    }
    const after = structuredClone(this.model);
    const batch = appends.map((change) =>
      applyAppend(after, this.branch(change.pick, after), change),
    );

    if (isDiskFull) await this.backend.setFull(true);
    const [result] = await Promise.allSettled([this.store.commit(batch)]);
    if (isDiskFull) await this.backend.setFull(false);
    if (isDiskFull && result.status === "rejected") {
      expect(result.reason.message).toMatch("full");
    } else {
      expect(result).toMatchObject({ value: [] });
      this.model = after;
    }
  }

  async update({ id, time, metadata }) {
    const row = this.model.sessions.get(id)?.row;
    if (row) Object.assign(row, { metadata, lastActivity: Math.max(row.lastActivity, time) });
    expect(await this.store.updateSession(id, time, () => metadata)).toEqual(row);
  }

  async rename({ pick, name }) {
    const row = this.branch(pick)?.row;
    if (!row) return;
    row.details = { name };
    expect(await this.store.updateBranch(row.sessionId, row.id, () => ({ name }))).toBe(true);
  }

  async setValue({ sessionId, name, value }) {
    const owner = sessionId === undefined ? this.model : this.model.sessions.get(sessionId);
    const isStored = await this.store.updateValue({ sessionId, name }, (current) => {
      expect(current).toBe(owner.values.get(name));
      return value;
    });
    expect(isStored).toBe(owner !== undefined);
    if (value === undefined) owner?.values.delete(name);
    else owner?.values.set(name, value);
  }

  async writeShared({ cubby, isStale, pageTexts, receipt }) {
    const before = this.model.shared.get(cubby);
    const branch = receipt && this.branch(receipt.pick);
    const state = `state${this.counter++}`;
    const isStored = await this.store.writeSharedCubby({
      name: cubby,
      expected: isStale ? "stale" : before?.state,
      state,
      pages: pages(pageTexts),
      receipt: receipt && {
        ...receipt,
        branchKey: branch?.row.key ?? "deleted",
        epoch: branch?.epoch ?? -1,
      },
    });
    expect(isStored).toBe(!isStale && (!receipt || branch?.epoch !== undefined));
    if (!isStored) return;
    this.model.shared.set(cubby, { state, pageTexts: { ...before?.pageTexts, ...pageTexts } });
    if (!branch) return;
    const scopes = [receipt.scope, ...receipt.keepScopes];
    branch.receipts = branch.receipts.filter(
      (old) => old.cubby !== cubby || (scopes.includes(old.scope) && old.call !== receipt.call),
    );
    branch.receipts.push({ ...receipt, cubby });
  }

  async delete({ id }) {
    expect(await this.store.deleteSession(id)).toBe(this.model.sessions.delete(id));
    this.model.branches = this.model.branches.filter(({ row }) => row.sessionId !== id);
  }

  async deleteBranches({ picks }) {
    const keys = picks.map((pick) => this.branch(pick)?.row.key ?? "unknown");
    await this.store.deleteBranches(keys);
    this.model.branches = this.model.branches.filter(({ row }) => !keys.includes(row.key));
  }

  release({ pick }) {
    const branch = this.branch(pick);
    if (!branch?.epoch) return;
    this.store.release(branch.row.key, branch.epoch);
    branch.epoch = undefined;
  }

  async prune() {
    await Promise.all(BUNDLES.map((hash) => this.store.putBundle(hash, bundle(hash))));
    await this.store.pruneBundles([]);
    const pins = this.model.branches.map(({ row }) => row.pinnedBundle);
    for (const hash of BUNDLES) {
      expect((await this.store.getBundle(hash)) !== undefined).toBe(pins.includes(hash));
    }
  }

  async restart({ isCrash }) {
    if (isCrash) await this.backend.crash();
    else await this.store.close();
    this.store = await this.backend.open();
    for (const branch of this.model.branches) branch.epoch = undefined;
  }
}

function noteActivity(model, sessionId, time) {
  const { row } = model.sessions.get(sessionId);
  row.lastActivity = Math.max(row.lastActivity, time);
}

/** Changes the model, and returns the append that should do the same to the store. */
function applyAppend(model, branch, change) {
  const { records, summary, journal, marks, snapshotBody, blobs, removedBlobs } = change;
  const start = pointAt(branch.log);
  branch.log.push(...records);
  const head = pointAt(branch.log);
  Object.assign(branch.row, summary, { head });
  noteActivity(model, branch.row.sessionId, summary.lastActivity);

  if (journal) branch.journal = [...branch.journal.slice(0, journal.keep), ...journal.lines];
  for (const [name, value] of marks) branch.marks.set(name, value);
  const snapshot = snapshotBody && { at: head, body: snapshotBody };
  branch.snapshot = snapshot ?? branch.snapshot;
  const checkpoints = change.checkpoints.map((saved) => ({ ...saved, position: head.position }));
  branch.checkpoints.push(...checkpoints);
  for (const [id, text] of blobs) if (!branch.blobs.has(id)) branch.blobs.set(id, text);
  for (const id of removedBlobs) branch.blobs.delete(id);

  return {
    ...change,
    key: branch.row.key,
    epoch: branch.epoch,
    start,
    snapshot,
    checkpoints: checkpoints.map((saved) => ({ ...saved, pages: pages(saved.pageTexts) })),
    blobs: blobs.map(([id, text]) => [id, bytes(text)]),
  };
}
