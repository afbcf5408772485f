import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync, backup } from "node:sqlite";
import { expect, it } from "vitest";
import { Database } from "../../src/store/sqlite/driver.js";
import { openSqliteStore } from "../../src/store/sqlite/index.js";
import { FORMAT_VERSION } from "../../src/store/sqlite/schema.js";
import { createSession, searchIds } from "./fixtures.js";
import { openParts, temporaryFolder } from "./sqlite-fixtures.js";

function runSql(directory, sql) {
  const database = new Database(join(directory, "dormer.db"));
  database.exec(sql);
  database.close();
}

async function expectRefusal(directory, message) {
  const path = join(directory, "dormer.db");
  const before = readFileSync(path);
  await expect(openSqliteStore({ directory })).rejects.toThrow(message);
  // The same answer again shows that the first attempt let go of the lock.
  await expect(openSqliteStore({ directory })).rejects.toThrow(message);
  expect(readFileSync(path).equals(before)).toBe(true);
}

it("leaves all its data in the one file when it is closed", async () => {
  const [directory, copy] = [temporaryFolder(), temporaryFolder()];
  const store = await openSqliteStore({ directory });
  await createSession(store, "a");
  await store.close();
  writeFileSync(join(copy, "dormer.db"), readFileSync(join(directory, "dormer.db")));
  const reopened = await openSqliteStore({ directory: copy });
  expect(await reopened.getSession("a")).toMatchObject({ id: "a" });
  await reopened.close();
});

const BACKUPS = {
  "made online": (reader, file) => backup(reader, file),
  "made online again and again": async (reader, file) => {
    for (let night = 0; night < 9; night++) await backup(reader, file);
  },
  "made by VACUUM INTO": (reader, file) => reader.prepare("VACUUM INTO ?").run(file),
  "of the stopped folder": undefined,
};

it.each(Object.entries(BACKUPS))("refuses a crash's log under a backup %s", async (_, online) => {
  const [live, copy, crashed] = [temporaryFolder(), temporaryFolder(), temporaryFolder()];
  let store = await openSqliteStore({ directory: live });
  await createSession(store, "early");
  if (online) {
    using reader = new DatabaseSync(join(live, "dormer.db"), { readOnly: true });
    await online(reader, join(copy, "dormer.db"));
  } else {
    await store.close();
    cpSync(live, copy, { recursive: true });
    store = await openSqliteStore({ directory: live });
  }
  await createSession(store, "late");
  cpSync(live, crashed, { recursive: true });
  await store.close();

  cpSync(copy, crashed, { recursive: true });
  await expectRefusal(crashed, "move the -wal and -shm files away");
  for (const name of ["dormer.db-wal", "dormer.db-shm"]) rmSync(join(crashed, name));
  const restored = await openSqliteStore({ directory: crashed });
  expect(await searchIds(restored)).toEqual(["early"]);
  await restored.close();
});

it("keeps its folder and files from other users of the machine", async () => {
  const directory = join(temporaryFolder(), "new", "data");
  const store = await openSqliteStore({ directory });
  const modes = ["", "dormer.db", "dormer.db-wal"].map((name) => statSync(join(directory, name)));
  expect(modes.map(({ mode }) => mode & 0o777)).toEqual([0o700, 0o600, 0o600]);
  await store.close();
});

it("syncs every commit to a write-ahead log", async () => {
  const { store, database } = openParts(join(temporaryFolder(), "dormer.db"));
  expect(database.get("PRAGMA journal_mode")).toEqual({ journal_mode: "wal" });
  expect(database.get("PRAGMA synchronous")).toEqual({ synchronous: 2 });
  await store.close();
});

it("admits one store to a folder at a time", async () => {
  const directory = temporaryFolder();
  const first = await openSqliteStore({ directory });
  await expect(openSqliteStore({ directory })).rejects.toThrow(
    `Another Dormer server is using the data folder ${directory}. Stop that server`,
  );
  await createSession(first, "a");
  await first.close();

  const second = await openSqliteStore({ directory });
  expect(await second.getSession("a")).toBeDefined();
  await second.close();
});

it("lets a backup tool add its tables, before the first start or while running", async () => {
  const directory = temporaryFolder();
  runSql(directory, "CREATE TABLE _litestream_seq (id)");
  const store = await openSqliteStore({ directory });
  runSql(directory, "CREATE TABLE _litestream_lock (id)");
  expect(await createSession(store, "a")).toBe(true);
  await store.close();
});

it("refuses a newer format, and leaves the file as it was", async () => {
  const directory = temporaryFolder();
  await (await openSqliteStore({ directory })).close();
  runSql(directory, `PRAGMA user_version = ${FORMAT_VERSION + 1}`);
  await expectRefusal(directory, /written by a newer Dormer .* Upgrade Dormer/);
});

it("refuses another program's database", async () => {
  const directory = temporaryFolder();
  runSql(directory, "CREATE TABLE recipes (name)");
  await expectRefusal(directory, "is not a Dormer database");
});

it("refuses a file that is no database", async () => {
  const directory = temporaryFolder();
  writeFileSync(join(directory, "dormer.db"), "some notes\n".repeat(100));
  await expectRefusal(directory, "is not a Dormer database");
});
