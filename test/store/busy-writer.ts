/** A program that commits to a data folder until it is killed, printing each finished round. */
import { writeSync } from "node:fs";
import { join } from "node:path";
import { lockFolder } from "../../src/store/sqlite/folder-lock.js";
import { openDatabase } from "../../src/store/sqlite/open-database.js";
import { sqliteStore } from "../../src/store/sqlite/sqlite-store.js";
import { IDLE, event, newWriter, note } from "./fixtures.js";

const [directory, ...ids] = process.argv.slice(2);
const foldOften = { branchBytes: 1000, tailBytes: 20_000, branches: 100, stepBytes: 1 };
const unlock = lockFolder(directory);
process.on("exit", unlock);
const store = sqliteStore(openDatabase(join(directory, "dormer.db")), foldOften);
const writers = await Promise.all(ids.map((id) => newWriter(store, id)));
const { head } = (await store.getBranch(ids[0], "main"))!;

for (let round = head.position; ; round++) {
  const appends = writers.map((writer, n) =>
    writer.next([event(`${ids[n]} ${round}`)], {
      summary: { ...IDLE, messageCount: round + 1 },
      journal: { keep: round % 10 === 0 ? 0 : undefined, lines: [note(round)] },
      marks: [[`input ${round}`, ids[n]]],
    }),
  );
  await store.commit(appends);
  writeSync(1, `${round + 1}\n`);
}
