import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Database } from "../../src/store/sqlite/driver.js";
import { FOLD_LIMITS } from "../../src/store/sqlite/tail.js";
import { bytes, event, newForkWriter, newWriter, note, pages, readForward } from "./fixtures.js";
import { FOLD_AT_ONCE, openParts, temporaryFolder } from "./sqlite-fixtures.js";

const SECRETS = "secret ".repeat(5000);

const filesWithSecrets = (directory) =>
  readdirSync(directory).filter((name) => readFileSync(join(directory, name)).includes("secret"));

it.each([
  ["session", (store) => store.deleteSession("a")],
  ["branch", (store, key) => store.deleteBranches([key])],
])("leaves nothing of a deleted %s readable in the files", async (_, remove) => {
  const directory = temporaryFolder();
  const { store } = openParts(join(directory, "dormer.db"), FOLD_LIMITS);
  const [neighbour] = [await newWriter(store, "b"), await newWriter(store, "a")];
  const gone = await newForkWriter(store, "a", "f", { details: { name: "secret" } });
  const append = gone.next([event(SECRETS)], {
    journal: { lines: [note(SECRETS)] },
    snapshot: { at: { position: 1, sequence: 1 }, body: note(SECRETS) },
    blobs: [["file", bytes(SECRETS)]],
  });
  await store.commit([append, neighbour.next([event("kept")])]);
  const receipt = {
    branchKey: gone.key,
    epoch: gone.epoch,
    scope: "s",
    call: "c",
    result: SECRETS,
    keepScopes: [],
  };
  await store.writeSharedCubby({ name: "s", expected: undefined, state: "1", pages: [], receipt });
  expect(filesWithSecrets(directory)).not.toEqual([]);

  await remove(store, gone.key);
  expect(filesWithSecrets(directory)).toEqual([]);
  expect(await readForward(store, neighbour.key)).toEqual([event("kept")]);
  await store.close();
});

it("uses the space of deleted branches again", async () => {
  const { store, database } = openParts(":memory:", FOLD_AT_ONCE);
  await newWriter(store, "a");
  const texts = Object.fromEntries(Array.from({ length: 500 }, (_, n) => [n + 1, `page ${n}`]));
  const sizes = new Set();
  for (let round = 0; round < 5; round++) {
    const { key, write } = await newForkWriter(store, "a", `f${round}`);
    await write([event(SECRETS)], {
      checkpoints: [{ cubby: "c", position: 1, pages: pages(texts) }],
      blobs: [["file", new Uint8Array(2 ** 20)]],
    });
    await store.deleteBranches([key]);
    sizes.add(database.get("PRAGMA page_count").page_count);
  }
  expect(sizes.size).toBe(1);
});

it("deletes while a backup tool holds the write-ahead log", async () => {
  const path = join(temporaryFolder(), "dormer.db");
  const { store, database } = openParts(path);
  await (await newWriter(store, "a")).write([event(1)]);
  const backup = new Database(path);
  backup.exec("BEGIN; SELECT * FROM sessions");

  expect(await store.deleteSession("a")).toBe(true);
  expect(backup.all("SELECT * FROM sessions")).toHaveLength(1);
  expect(database.get("PRAGMA busy_timeout").timeout).toBeGreaterThan(0);
  backup.close();
  await store.close();
});
