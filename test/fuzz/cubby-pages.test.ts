import { closeSync, openSync, writeFileSync } from "node:fs";
import path from "node:path";
import * as fc from "fast-check";
import { expect, it } from "vitest";
import { PAGE_BYTES } from "../../src/protocol/sql.js";
import { applyDiff, diffPage } from "../../src/sql/diff.js";
import { Page } from "../../src/sql/page.js";
import { WalReader } from "../../src/sql/wal.js";
import { NOTES, Site } from "../sql/support.js";
import { scratchFolder } from "../support/server.js";

const SALT = 7n;
const offset = fc.oneof(fc.nat(PAGE_BYTES - 1), fc.constantFrom(0, PAGE_BYTES - 5, PAGE_BYTES - 1));
const scribble = fc.record({
  offset,
  step: fc.constantFrom(1, 4, 8, 12),
  count: fc.constantFrom(1, 3, 50, PAGE_BYTES),
  byte: fc.nat(255),
});

function pageOf(scribbles) {
  const page = new Page();
  for (const { offset, step, count, byte } of scribbles) {
    for (let n = 0; n < count; n++) page.bytes[offset + n * step] = byte;
  }
  return page;
}

it("gets any page from the one before it and their diff", async () => {
  const property = fc.property(fc.array(scribble), fc.array(scribble), (old, added) => {
    const [before, after] = [pageOf(old), pageOf([...old, ...added])];
    const diff = diffPage(9, before, after);
    expect(diff === undefined).toBe(before.bytes.equals(after.bytes));
    applyDiff(diff ?? Buffer.alloc(0), (number) => number === 9 && before.bytes);
    expect(before.bytes.equals(after.bytes)).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

it("never opens a cubby with other content than was written, whatever happens to a diff", async () => {
  const cubby = await new Site().cubby().setUp(NOTES);
  for (const id of [1, 2, 3]) await cubby.exec(`INSERT INTO notes VALUES (${id}, 'note ${id}')`);
  const rows = await cubby.query("SELECT * FROM notes");
  const damage = fc.record({
    at: fc.oneof(fc.nat(12), fc.nat(200)),
    removed: fc.oneof(fc.nat(4), fc.constant(9999)),
    inserted: fc.uint8Array({ maxLength: 4 }),
  });
  let refusals = 0;
  const property = fc.property(fc.nat(2), damage, async (age, { at, removed, inserted }) => {
    const copy = cubby.fork("damaged");
    const index = copy.changes.length - 1 - age;
    const bytes = Buffer.from(copy.changes[index].diff, "base64");
    const parts = [bytes.subarray(0, at), inserted, bytes.subarray(at + removed)];
    copy.changes[index] = { ...copy.changes[index], diff: Buffer.concat(parts).toString("base64") };
    const { error } = await copy.load();
    if (error) refusals++;
    if (error) expect(error.message).toContain("do not match their checksum");
    else expect(await copy.query("SELECT * FROM notes")).toEqual(rows);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
  expect(refusals).toBeGreaterThan(100);
});

function walBytes(frames) {
  const header = Buffer.alloc(32);
  header.writeBigInt64BE(SALT, 16);
  const encoded = frames.map(({ page, pageCount, salt, byte }) => {
    const frame = Buffer.alloc(24 + PAGE_BYTES, byte);
    frame.writeUInt32BE(page, 0);
    frame.writeUInt32BE(pageCount, 4);
    frame.writeBigInt64BE(salt, 8);
    return frame;
  });
  return Buffer.concat([header, ...encoded]);
}

it("reads only committed frames from a write-ahead log that is torn, or has old frames", async () => {
  const file = path.join(scratchFolder(), "wal");
  const frame = fc.record({
    page: fc.integer({ min: 1, max: 5 }),
    pageCount: fc.constantFrom(0, 0, 5, 6),
    salt: fc.oneof({ arbitrary: fc.constant(SALT), weight: 12 }, fc.constant(SALT - 1n)),
    byte: fc.nat(255),
  });
  const log = fc.array(frame, { minLength: 1, maxLength: 20, size: "max" });
  const property = fc.property(log, fc.nat(PAGE_BYTES), (frames, tornBytes) => {
    const bytes = walBytes(frames);
    writeFileSync(file, bytes.subarray(0, bytes.length - tornBytes));
    const whole = tornBytes > 0 ? frames.slice(0, -1) : frames;
    const firstOld = whole.findIndex(({ salt }) => salt !== SALT);
    const current = firstOld === -1 ? whole : whole.slice(0, firstOld);
    const committed = current.slice(0, current.findLastIndex(({ pageCount }) => pageCount) + 1);

    const descriptor = openSync(file, "r");
    const reader = new WalReader(descriptor, descriptor);
    const commit = reader.readCommit();
    const pages = [...(commit?.frames ?? [])].map(([number, index]) => [
      number,
      reader.readFrame(index, new Page()).bytes.at(-1),
    ]);
    closeSync(descriptor);
    expect(new Map(pages)).toEqual(new Map(committed.map(({ page, byte }) => [page, byte])));
    expect(commit?.pageCount).toBe(committed.at(-1)?.pageCount);
    expect(reader.hasLeftovers).toBe(current.length > committed.length);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
