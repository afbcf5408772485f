/**
 * A crash leaves a write-ahead log. If a backup is then copied over the database, SQLite applies
 * that log to it, and corrupts it without a word. So each clean start raises the file's change
 * counter and notes it beside the file. Every earlier copy, and any online backup, has a lower one.
 */
import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { openDatabase } from "./open-database.js";
import { FORMAT_VERSION } from "./schema.js";

const COUNTER_OFFSET = 24;

/** Call it with the folder locked and the file closed: reading it drops SQLite's locks. */
export async function guardAgainstStaleLog(path: string): Promise<void> {
  const note = `${path}-counter`;
  if (!hasContent(path) || !hasContent(`${path}-wal`)) {
    rmSync(note, { force: true });
    raiseCounter(path);
    writeFileSync(note, String(await readCounter(path)), { mode: 0o600 });
  } else if (existsSync(note) && (await readCounter(path)) < Number(readFileSync(note, "utf8"))) {
    throw new Error(
      `${path} has been replaced by an earlier copy, but ${path}-wal is left from the later one, ` +
        "and would corrupt it. Both are untouched. To restore this copy, move the -wal and -shm " +
        "files away.",
    );
  }
}

function hasContent(path: string): boolean {
  return Boolean(statSync(path, { throwIfNoEntry: false })?.size);
}

/** Any write to the first page does, and closing moves it from the log into the file. */
function raiseCounter(path: string): void {
  const database = openDatabase(path);
  try {
    database.exec(`PRAGMA user_version = ${FORMAT_VERSION}`);
  } finally {
    database.close();
  }
}

async function readCounter(path: string): Promise<number> {
  await using file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(4), { position: COUNTER_OFFSET });
  return buffer.readUInt32BE();
}
