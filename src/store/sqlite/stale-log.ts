/**
 * A crash leaves a write-ahead log. If a backup is then copied over the database, SQLite applies
 * that log to it, and corrupts it without a word. So each clean start gives the file a random schema
 * version, and keeps a note of its header beside it until the log is gone. An earlier copy has
 * another version, as has an online backup, and one made by VACUUM INTO counts its changes afresh.
 */
import { randomInt } from "node:crypto";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { openDatabase } from "./open-database.js";

const HEADER = { bytes: 44, changes: 24, schemaVersion: 40 };
const SCHEMA_VERSIONS = [2 ** 20, 2 ** 30] as const;
/** Litestream's tables, or an operator's VACUUM, add to the version. */
const MAX_SCHEMA_CHANGES = 1000;

interface Header {
  changes: number;
  schemaVersion: number;
}

/**
 * Call it with the folder locked and the file closed, since reading it drops SQLite's locks. Call
 * the result once the file is closed again.
 */
export async function guardAgainstStaleLog(path: string): Promise<() => void> {
  const note = `${path}-header`;
  const hasLog = (): boolean => hasContent(`${path}-wal`);
  if (!hasContent(path) || !hasLog()) {
    rmSync(note, { force: true });
    renumber(path);
    // With a reader from outside, closing leaves the change in the log.
    if (!hasLog()) writeFileSync(note, JSON.stringify(await readHeader(path)), { flush: true });
  } else if (hasContent(note)) {
    const noted = JSON.parse(readFileSync(note, "utf8")) as Header;
    if (!follows(await readHeader(path), noted)) throw replaced(path);
  }
  return () => {
    if (!hasLog()) rmSync(note, { force: true });
  };
}

function hasContent(path: string): boolean {
  return Boolean(statSync(path, { throwIfNoEntry: false })?.size);
}

function renumber(path: string): void {
  const database = openDatabase(path);
  try {
    database.setSchemaVersion(randomInt(...SCHEMA_VERSIONS));
  } finally {
    database.close();
  }
}

async function readHeader(path: string): Promise<Header> {
  await using file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(HEADER.bytes), { position: 0 });
  return {
    changes: buffer.readUInt32BE(HEADER.changes),
    schemaVersion: buffer.readUInt32BE(HEADER.schemaVersion),
  };
}

function follows(now: Header, noted: Header): boolean {
  const schemaChanges = now.schemaVersion - noted.schemaVersion;
  return now.changes >= noted.changes && schemaChanges >= 0 && schemaChanges <= MAX_SCHEMA_CHANGES;
}

function replaced(path: string): Error {
  return new Error(
    `${path} has been replaced by a copy, but ${path}-wal is left from the earlier file, and ` +
      "would corrupt it. Both are untouched. To restore this copy, move the -wal and -shm files away.",
  );
}
