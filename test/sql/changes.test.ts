import { describe, expect, it } from "vitest";
import { PAGE_BYTES } from "../../src/protocol/sql.js";
import { NOTES, Site, counting, upTo } from "./support.js";

const FILES = "CREATE TABLE files (id INTEGER PRIMARY KEY, seen, bytes);";
const fill = (count, bytes) =>
  `${counting(count)} INSERT INTO files (seen, bytes) SELECT 2, randomblob(${bytes}) FROM n`;
const DIGEST = "SELECT total(seen * id + unicode(hex(bytes))) || ' ' || count(*) FROM files";

async function expectRebuildToMatch(cubby) {
  const copy = cubby.fork("copy");
  expect(await copy.value(DIGEST)).toBe(await cubby.value(DIGEST));
  expect(await copy.value("PRAGMA integrity_check")).toBe("ok");
}

it("reports no change for a read, or for a write that changes nothing", async () => {
  const cubby = await new Site().cubby().setUp(`${NOTES} INSERT INTO notes VALUES (1, 'a')`);
  for (const sql of ["SELECT 1", "DELETE FROM notes WHERE id = 2", "PRAGMA user_version = 0"]) {
    expect((await cubby.run(sql, [], { checkpoint: true })).change).toBeUndefined();
  }
});

it("stores a large write once, as pages, and a small one after it as a small diff", async () => {
  const cubby = await new Site().cubby().setUp(FILES);
  const large = (await cubby.run(fill(1000, 4000))).change;
  expect(large.diff).toBeUndefined();
  expect(large.pages).toHaveLength(large.pageCount);

  const small = (await cubby.run("UPDATE files SET seen = 3 WHERE id = 500")).change;
  expect(small.diff.length).toBeLessThan(30);
  await expectRebuildToMatch(cubby);
});

it("gives a checkpoint once diffs have piled up, counting across closes and rebuilds", async () => {
  const cubby = await new Site().cubby().setUp(`${FILES} ${fill(1, 100_000)}`);
  const kinds = [];
  for (const round of upTo(11)) {
    if (round % 2 === 0) await cubby.site.restart();
    else cubby.site.crash();
    const { change } = await cubby.run("UPDATE files SET bytes = randomblob(100000)");
    kinds.push(change.pages ? "P" : "d");
  }
  expect(kinds.join("")).toBe("ddddPdddddP");
  await expectRebuildToMatch(cubby);
});

it.each(["restart", "crash"])("checkpoints the pages dirtied before a %s too", async (event) => {
  const cubby = await new Site().cubby().setUp(`${FILES} ${fill(200, 4000)}`);
  await cubby.exec("UPDATE files SET seen = 3 WHERE id = 10");
  await cubby.site[event]();
  const sql = "UPDATE files SET seen = 4 WHERE id = 100";
  expect((await cubby.run(sql, [], { checkpoint: true })).change.pages).toHaveLength(2);
  await expectRebuildToMatch(cubby);
});

it("keeps a checkpoint small when tiny changes are spread over many pages", async () => {
  const cubby = await new Site().cubby().setUp(`${FILES} ${fill(9000, 4000)}`);
  const touch = async (range) =>
    (await cubby.run(`UPDATE files SET seen = 3 WHERE ${range}`)).change;
  expect((await touch("id <= 8000")).pages).toBeUndefined();
  expect((await touch("id > 8000")).pages).toHaveLength(9000);
  await expectRebuildToMatch(cubby);
});

it("never reports what a rollback left in the write-ahead log", async () => {
  const cubby = await new Site().cubby().setUp(FILES);
  for (let round = 0; round < 3; round++) {
    // Larger than the page cache, so that it reaches the log before it fails.
    const failed = await cubby.batch(fill(600, 4000), "SELECT * FROM missing");
    expect(failed.change).toBeUndefined();
    expect((await cubby.run("DELETE FROM files WHERE id = 0")).change).toBeUndefined();
    await cubby.exec(fill(1, 10));
  }
  expect(cubby.changes.at(-1).pageCount).toBe(2);
  await expectRebuildToMatch(cubby);
});

it.each(["database or disk is full", "disk I/O error"])(
  "keeps the file and the log in step when a write fails late with %j",
  async (message) => {
    const cubby = await new Site().cubby().setUp(`${FILES}
      CREATE TRIGGER late AFTER INSERT ON files WHEN new.seen = 0 BEGIN
        SELECT RAISE(FAIL, '${message}');
      END`);
    const sql = "INSERT INTO files (seen, bytes) VALUES (1, 'a'), (0, 'b')";
    await expect(cubby.exec(sql)).rejects.toThrow(message);
    await cubby.exec(fill(1, 10));
    await expectRebuildToMatch(cubby);
  },
);

it("follows the write-ahead log through many restarts", async () => {
  const cubby = await new Site().cubby().setUp(FILES);
  for (let round = 0; round < 500; round++) {
    await cubby.exec(fill(1, 700));
    await cubby.exec("DELETE FROM files WHERE id = 0");
  }
  expect(cubby.changes).toHaveLength(501);
  await expectRebuildToMatch(cubby);
});

it("gives the same content different versions as a diff and as a checkpoint", async () => {
  const cubby = await new Site().cubby().setUp(NOTES);
  const sql = "INSERT INTO notes VALUES (1, 'a')";
  const versionOf = async (name, checkpoint) =>
    (await cubby.fork(name).run(sql, [], { checkpoint })).change.version;
  expect(await versionOf("a", false)).toBe(await versionOf("b", false));
  expect(await versionOf("a", false)).not.toBe(await versionOf("c", true));
});

describe("a rebuild from a damaged log", () => {
  function flip(base64, index) {
    const bytes = Buffer.from(base64, "base64");
    bytes[(index + bytes.length) % bytes.length] ^= 0x40;
    return bytes.toString("base64");
  }

  it.each(
    Object.entries({
      "a changed byte in a page": ({ pages }) => (pages[3][1] = flip(pages[3][1], PAGE_BYTES - 9)),
      "a missing page": ({ pages }) => pages.splice(3, 1),
      "two pages swapped": ({ pages }) => ([pages[3][0], pages[4][0]] = [pages[4][0], pages[3][0]]),
      "a changed byte in a diff": ({ diffs }) => (diffs[2] = flip(diffs[2], -1)),
      "a cut diff": ({ diffs }) => (diffs[2] = diffs[2].slice(0, 10)),
      "a missing diff": ({ diffs }) => diffs.shift(),
      "diffs out of order": ({ diffs }) => diffs.reverse(),
      "a wrong page count": ({ last }) => last.pageCount++,
    }),
  )("fails for %s", async (_name, damage) => {
    const cubby = await new Site().cubby().setUp(`${FILES} ${fill(200, 4000)}`);
    await cubby.exec("UPDATE files SET seen = 3 WHERE id = 50");
    await cubby.exec("UPDATE files SET seen = 4 WHERE id = 60");
    await cubby.exec("UPDATE files SET seen = 5 WHERE id = 60");
    const copy = cubby.fork("copy");
    const [first, middle, last] = structuredClone(copy.loadSteps());
    const step = { ...first, ...last, diffs: [...middle.diffs, ...last.diffs] };
    damage(step);

    expect((await copy.load([step])).error.message).toContain("do not match their checksum");
    expect(await copy.ask({ statements: [{ sql: DIGEST }] })).toEqual({ status: "stale" });
  });
});
