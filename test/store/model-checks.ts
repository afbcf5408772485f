/** Compares all that a store gives with the model. */
import { expect } from "vitest";
import { isEventRecord } from "../../src/store/store.js";
import {
  pageTexts,
  pages,
  pointAt,
  readBackward,
  readForward,
  searchIds,
  textOf,
} from "./fixtures.js";
import { CUBBIES, NAMES } from "./model-steps.js";

async function checkClaim(store, branch) {
  const { epoch, ...claim } = await store.claim(branch.row.sessionId, branch.row.id);
  expect(claim).toEqual({ branch: branch.row, journal: branch.journal, snapshot: branch.snapshot });
  if (branch.epoch) branch.epoch = epoch;
  else store.release(branch.row.key, epoch);
}

async function checkLog(store, { row: { key }, log, first }) {
  const middle = (first + log.length) >> 1;
  expect(await readBackward(store, key, middle)).toEqual(log.slice(first, middle));
  expect(await readForward(store, key, middle)).toEqual(log.slice(middle));

  const { sequence } = pointAt(log, middle);
  const start = await store.locate(key, sequence);
  expect(start !== undefined).toBe(sequence > pointAt(log, first).sequence);
  if (!start) return;
  expect(start).toEqual(pointAt(log, start.position));
  const [{ records }] = await store.readFrom(key, start.position);
  expect(start.sequence).toBeLessThan(sequence);
  expect(start.sequence + records.filter(isEventRecord).length).toBeGreaterThanOrEqual(sequence);
}

async function checkHoldings(store, { row: { key }, log, marks, blobs, checkpoints, receipts }) {
  for (const name of NAMES) {
    expect(await store.findMark(key, name)).toBe(marks.get(name));
    expect(textOf(await store.readBlob(key, name))).toBe(blobs.get(name));
  }
  for (const cubby of CUBBIES) {
    for (const position of [log.length >> 1, log.length]) {
      const past = checkpoints.filter((old) => old.cubby === cubby && old.position <= position);
      const expected = pages(Object.assign({}, ...past.map((old) => old.pageTexts)));
      const found = await store.readPages(key, cubby, position, 0, 3);
      expect(pageTexts(found)).toEqual(pageTexts(expected.slice(0, 3)));
    }
    for (const call of NAMES) {
      const receipt = receipts.find((old) => old.cubby === cubby && old.call === call);
      expect(await store.findReceipt(cubby, key, call)).toBe(receipt?.result);
    }
  }
}

async function checkValues(store, sessionId, values) {
  const names = [...values.keys()].sort();
  const expected = names.map((name) => [name, values.get(name)]);
  expect(await store.listValues({ sessionId })).toEqual(expected);
}

async function checkLists(store, { sessions, branches }, orderOfTies) {
  const rows = branches.map((branch) => branch.row);
  const waking = rows
    .filter((row) => row.wakeAt !== null)
    .sort((a, b) => a.wakeAt - b.wakeAt || orderOfTies(a, b));
  expect(await store.nextWakes(99, 0)).toEqual(waking);

  for (const [id, { row, values }] of sessions) {
    expect(await store.getSession(id)).toEqual(row);
    const own = rows.filter(({ sessionId }) => sessionId === id);
    expect(await store.listBranches(id)).toEqual(own.sort((a, b) => a.createdAt - b.createdAt));
    await checkValues(store, id, values);
  }

  for (const filter of [{}, { userId: "u" }, { userId: "v", metadata: { x: "1" } }]) {
    const ids = [...sessions.values()]
      .map(({ row }) => row)
      .filter((row) => !filter.userId || row.userId === filter.userId)
      .filter((row) => !filter.metadata || row.metadata.x === filter.metadata.x)
      .sort((a, b) => a.lastActivity - b.lastActivity)
      .map((row) => row.id);
    expect(await searchIds(store, filter)).toEqual(ids.toReversed());
    const page = { ...filter, sortDirection: "asc", offset: 1, limit: 2 };
    expect(await searchIds(store, page)).toEqual(ids.slice(1, 3));
  }
}

export async function check({ store, model }, orderOfTies = (_a, _b) => 0) {
  for (const branch of model.branches) {
    await checkClaim(store, branch);
    await checkLog(store, branch);
    await checkHoldings(store, branch);
  }
  for (const [name, cubby] of model.shared) {
    expect(await store.getSharedCubby(name)).toBe(cubby.state);
    const found = await store.readSharedPages(name, 0, 9);
    expect(pageTexts(found)).toEqual(pageTexts(pages(cubby.pageTexts)));
  }
  await checkValues(store, undefined, model.values);
  await checkLists(store, model, orderOfTies);
}
