import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { NOTES, Site } from "./support.js";

const INSERT = "INSERT INTO notes (text) VALUES";

it.each([
  ["ATTACH ':memory:' AS other", "Declare another cubby"],
  ["DETACH main", "Declare another cubby"],
  ["VACUUM", "cannot run VACUUM"],
  ["SELECT load_extension('missing')", "cannot load extensions"],
  ["SELECT fts3_tokenizer('simple')", "cannot load extensions"],
  ["SELECT optimize(text) FROM notes", "Use INSERT"],
  ["SELECT * FROM sqlite_dbpage", "Use its tables"],
  ["CREATE VIRTUAL TABLE raw USING sqlite_dbpage", "Use its tables"],
  ["UPDATE sqlite_schema SET sql = ''", "may not be modified"],
  ["PRAGMA journal_mode = DELETE", "cannot set PRAGMA journal_mode"],
  ["PRAGMA main.'WRITABLE_SCHEMA'(1)", "cannot set PRAGMA writable_schema"],
  ["PRAGMA max_page_count = 99999999", "cannot set PRAGMA max_page_count"],
  ["EXPLAIN PRAGMA foreign_keys = OFF", "cannot set PRAGMA foreign_keys"],
  ["PRAGMA wal_checkpoint", "cannot run PRAGMA wal_checkpoint"],
  ["SELECT file FROM pragma_database_list", "cannot run PRAGMA database_list"],
  ["SELECT * FROM pragma_optimize", "statement of its own"],
  ["BEGIN IMMEDIATE", "Use batch"],
  ["COMMIT", "Use batch"],
  ["ROLLBACK", "Use batch"],
  ["SAVEPOINT a", "Use batch"],
  ["CREATE TEMP TABLE t (x)", "temporary"],
  ["CREATE TABLE TEMP.t (x)", "temporary"],
  ["CREATE VIEW temp.v AS SELECT 1", "temporary"],
  ["CREATE VIRTUAL TABLE temp.s USING fts5 (x)", "temporary"],
  ["CREATE TEMP TRIGGER t AFTER INSERT ON notes BEGIN SELECT 1; END", "temporary"],
  ["CREATE TRIGGER temp.t AFTER INSERT ON main.notes BEGIN SELECT 1; END", "temporary"],
  [`${INSERT} ('a'); ${INSERT} ('b')`, "more than one statement"],
  ["CREATE TRIGGER t AFTER INSERT ON notes BEGIN SELECT 1; END; SELECT 2", "more than one"],
  [" -- nothing\n;", "empty"],
  [`${INSERT} ('a')\0, ('b')`, "NUL"],
  [`${INSERT} (?)`, "64 bits", [{ int: "9223372036854775808" }]],
  [`${INSERT} (?)`, "must be null, a string", [{ other: 1 }]],
  [`${INSERT} (?), (?)`, "takes 2 parameters, but got 1", ["a"]],
  [`${INSERT} ('a')`, "takes 0 parameters, but got 1", ["a"]],
  [`${INSERT} (?)`, "as an array", { text: "a" }],
  [`${INSERT} (:text)`, ":text has no value", { txet: "a" }],
  [`${INSERT} (:toString)`, ":toString has no value", {}],
  [`${INSERT} ($1)`, "Pass an object", ["a"]],
  [`${INSERT} (:a), (?)`, "Use one kind", { a: 1 }],
  ["SELEC 1", 'near "SELEC": syntax error'],
])("refuses %j, saying %j", async (sql, advice, params?) => {
  const cubby = await new Site().cubby().setUp(NOTES);
  const refusal = {
    status: "done",
    error: { name: "SqlError", message: expect.stringContaining(advice) },
  };
  expect(await cubby.run(sql, params)).toEqual(refusal);
  // Once more in a transaction, whose own BEGIN and COMMIT must open no door.
  const statements = [{ sql: `${INSERT} ('first')` }, { sql, params }];
  expect(await cubby.call({ statements })).toEqual(refusal);
  expect(await cubby.query("SELECT * FROM notes")).toEqual([]);
});

it("writes no file for VACUUM INTO or ATTACH", async () => {
  const site = new Site();
  const cubby = await site.cubby().setUp(NOTES);
  const target = join(site.root, "copy.db");
  expect((await cubby.run("VACUUM INTO ?", [target])).error.message).toContain("VACUUM");
  expect((await cubby.run("ATTACH ? AS copy", [target])).error.message).toContain("ATTACH");
  expect(existsSync(target)).toBe(false);
});
