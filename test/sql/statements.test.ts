import { describe, expect, it } from "vitest";
import { NOTES, Site, counting } from "./support.js";

const notes = (limits?) => new Site(limits).cubby().setUp(NOTES);

describe("values", () => {
  it.each([
    [null, "null"],
    ["naïve 🌙 ' ; --", "text"],
    ["", "text"],
    ["a\0b", "text"],
    [1, "integer"],
    [-(2 ** 53) + 1, "integer"],
    [1_700_000_000_000, "integer"],
    [{ int: "9223372036854775807" }, "integer"],
    [{ int: "-9223372036854775808" }, "integer"],
    [1.5, "real"],
    [1e300, "real"],
    [1e-20, "real"],
    [-1e-20, "real"],
    [Number.MIN_VALUE, "real"],
    [{ real: "-Infinity" }, "real"],
    [{ blob: "AAEA/w==" }, "blob"],
    [{ blob: "" }, "blob"],
  ])("keeps %j as %s", async (value, type) => {
    const cubby = await notes();
    await cubby.exec("INSERT INTO notes (text) VALUES (?)", [value]);
    expect(await cubby.query("SELECT text, typeof(text) AS type FROM notes")).toEqual([
      { text: value, type },
    ]);
    expect(await cubby.value("SELECT :v IS text AND :v IS :v FROM notes", { v: value })).toBe(1);
  });

  it("binds by position, by number and by name", async () => {
    const cubby = await notes();
    expect(await cubby.value("SELECT ?2 || ?1 || ? || '?' /* ? */", ["a", "b", "c"])).toBe("bac?");
    const params = { a: "1", "@b": "2", c: "3", unused: "4" };
    expect(await cubby.value("SELECT :a || @b || $c || @a || ':x'", params)).toBe("1231:x");
  });

  it("binds large values again and again", async () => {
    const cubby = await notes();
    for (const length of [100_000, 3, 200_000]) {
      const text = "x".repeat(length);
      expect(await cubby.value("SELECT length(?)", [text])).toBe(length);
      expect(await cubby.value("SELECT length(:text)", { text })).toBe(length);
    }
  });

  it("takes any name for a column", async () => {
    const rows = await (await notes()).query(`SELECT 1 AS __proto__, 2 AS "a""; b"`);
    expect(JSON.stringify(rows)).toBe('[{"__proto__":1,"a\\"; b":2}]');
  });
});

describe("results", () => {
  it("counts only the rows that the statement itself changed", async () => {
    const cubby = await notes();
    const inserted = await cubby.exec("INSERT INTO notes (text) VALUES ('a'), ('b')");
    expect(inserted).toEqual({ changes: 2, lastInsertRowid: 2 });
    for (const sql of [
      "CREATE INDEX by_length ON notes (length(text))",
      "SELECT * FROM notes",
      "DELETE FROM notes WHERE id = 9",
      "INSERT OR IGNORE INTO notes (text) VALUES ('a')",
    ]) {
      expect((await cubby.exec(sql)).changes).toBe(0);
    }
    const withTwo = "WITH a(x) AS (SELECT 1), b AS (SELECT (x) FROM a)";
    expect((await cubby.exec(`${withTwo} DELETE FROM notes WHERE id IN b`)).changes).toBe(1);
  });

  it("gives rows and counts for RETURNING, and no rows for a statement without columns", async () => {
    const cubby = await notes();
    const id = { int: "9007199254740993" };
    const { results } = await cubby.run("INSERT INTO notes VALUES (?, 'a') RETURNING id", [id]);
    expect(results).toEqual([
      { table: { columns: ["id"], values: [id] }, changes: 1, lastInsertRowid: id },
    ]);
    expect((await cubby.run("DELETE FROM notes")).results[0].table).toBeUndefined();
    expect(await cubby.query("SELECT * FROM notes")).toEqual([]);
  });

  it("keeps last_insert_rowid() through a close and a rebuild", async () => {
    const cubby = await notes();
    await cubby.exec("INSERT INTO notes VALUES (41, 'a')");
    await cubby.site.restart();
    expect(await cubby.value("SELECT last_insert_rowid()")).toBe(41);
    cubby.site.crash();
    expect(await cubby.value("SELECT last_insert_rowid()")).toBe(41);
  });

  it("sees a new column in a statement that it has run before", async () => {
    const cubby = await notes();
    await cubby.exec("INSERT INTO notes VALUES (1, 'a')");
    await cubby.query("SELECT * FROM notes");
    await cubby.exec("ALTER TABLE notes ADD done DEFAULT 0");
    expect(await cubby.query("SELECT * FROM notes")).toEqual([{ id: 1, text: "a", done: 0 }]);
  });

  it("names columns rightly after a run that read no rows, and after a rollback", async () => {
    const cubby = await notes();
    const sql = "SELECT * FROM notes";
    await cubby.exec("INSERT INTO notes VALUES (1, 'a')");
    await cubby.query(sql);
    await cubby.exec("ALTER TABLE notes RENAME text TO body");
    await cubby.exec(sql);
    expect(await cubby.query(sql)).toEqual([{ id: 1, body: "a" }]);

    const { error } = await cubby.batch("ALTER TABLE notes ADD done", sql, "SELECT json('{')");
    expect(error.message).toContain("malformed JSON");
    expect(await cubby.query(sql)).toEqual([{ id: 1, body: "a" }]);
  });

  it("reports an error met part of the way through the rows", async () => {
    const cubby = await notes();
    const sql = `${counting(5)} SELECT json(iif(i = ?, '{', i)) FROM n`;
    expect(await cubby.run(sql, [3])).toEqual({
      status: "done",
      error: { name: "SqlError", message: "malformed JSON" },
    });
    expect(await cubby.query(sql, [9])).toHaveLength(5);
  });
});

it("runs triggers, views, JSON, FTS5 and R*Tree, before and after a rebuild", async () => {
  const cubby = await notes();
  for (const sql of [
    "CREATE VIRTUAL TABLE search USING fts5 (text)",
    "CREATE VIRTUAL TABLE places USING rtree (id, low, high)",
    `create trigger indexed after insert on notes begin
       insert into search (rowid, text) values (new.id, new.text ->> 'body'); -- end;
       insert into places values (new.id, new.id, case when 1 then new.id + 1 end);
     end; -- A trailing comment; /* and another */ ;`,
    "CREATE VIEW bodies AS SELECT id, text ->> 'body' AS body FROM notes",
    `INSERT INTO notes VALUES (7, json_object('body', 'quiet harbour'))`,
    "ALTER TABLE notes RENAME TO entries",
    "PRAGMA user_version = 12",
    "ANALYZE",
    "PRAGMA optimize",
  ]) {
    await cubby.exec(sql);
  }
  for (const copy of [cubby, cubby.fork("copy")]) {
    expect(await copy.value("SELECT rowid FROM search WHERE search MATCH 'harb*'")).toBe(7);
    expect(await copy.value("SELECT id FROM places WHERE low < 7.5 AND high > 7.5")).toBe(7);
    expect(await copy.value("SELECT body FROM bodies")).toBe("quiet harbour");
    expect(await copy.value("SELECT count(*) FROM pragma_table_info('entries')")).toBe(2);
    expect(await copy.query("PRAGMA main.table_info(entries)")).toHaveLength(2);
    expect(await copy.value("PRAGMA user_version")).toBe(12);
    expect(await copy.value("PRAGMA integrity_check")).toBe("ok");
  }
});

it("tells reads from writes before running either", async () => {
  const cubby = await notes();
  await cubby.exec("CREATE VIRTUAL TABLE places USING rtree (id, low, high)");
  await cubby.site.restart();
  const outcome = async (sql) => {
    const { status, error } = await cubby.run(sql, [], { readOnly: true });
    return error?.message ?? status;
  };
  for (const sql of [
    "SELECT * FROM places",
    "/* DELETE */ values (1)",
    "WITH replace AS (SELECT replace('a', 'a', 'b')) SELECT * FROM replace",
    "EXPLAIN QUERY PLAN DELETE FROM notes",
    "PRAGMA table_info(notes)",
    "PRAGMA user_version",
  ]) {
    expect(await outcome(sql), sql).toBe("done");
  }
  for (const sql of [
    "WITH a AS MATERIALIZED (SELECT 1) INSERT INTO notes (text) SELECT * FROM a RETURNING id",
    "DROP TABLE notes",
    "PRAGMA main.user_version(3)",
    "PRAGMA optimize",
    "ANALYZE",
  ]) {
    expect(await outcome(sql), sql).toBe("wouldWrite");
  }
  expect(await cubby.query("SELECT * FROM notes")).toEqual([]);
});

describe("atomicity", () => {
  it("runs a batch in order, with a result for each statement", async () => {
    const { results } = await new Site()
      .cubby()
      .batch("CREATE TABLE t (x)", "INSERT INTO t VALUES (5)", "SELECT x FROM t");
    expect(results.map(({ changes }) => changes)).toEqual([0, 1, 0]);
    expect(results[2].table).toEqual({ columns: ["x"], values: [5] });
  });

  it("runs a batch with more statements than are cached, some of which ran before", async () => {
    const cubby = await notes();
    const inserts = Array.from({ length: 100 }, (_, i) => `INSERT INTO notes (text) VALUES (${i})`);
    const count = "SELECT count(*) FROM notes";
    expect(await cubby.value(count)).toBe(0);
    const { error, results } = await cubby.batch(count, ...inserts, count);
    expect(error).toBeUndefined();
    expect([results[0], results.at(-1)].map(({ table }) => table.values)).toEqual([[0], [100]]);
  });

  it.each(["INSERT", "INSERT OR FAIL", "INSERT OR ROLLBACK"])(
    "undoes a whole batch when its %s fails, and says which",
    async (insert) => {
      const cubby = await notes();
      const sql = `${insert} INTO notes (text) VALUES ('a')`;
      const message = "UNIQUE constraint failed: notes.text (at index 1 of the batch)";
      expect(await cubby.batch(sql, sql)).toEqual({
        status: "done",
        error: { name: "SqlError", message },
      });
      expect(await cubby.query("SELECT * FROM notes")).toEqual([]);
    },
  );

  it("keeps the earlier rows of a failed INSERT OR FAIL in exec, and not in a batch", async () => {
    const cubby = await notes();
    const sql = "INSERT OR FAIL INTO notes (text) VALUES ('a'), ('a')";
    expect((await cubby.batch(sql)).error.message).toContain("UNIQUE");
    expect(await cubby.value("SELECT count(*) FROM notes")).toBe(0);
    await expect(cubby.exec(sql)).rejects.toThrow("UNIQUE");
    expect(await cubby.fork("copy").value("SELECT count(*) FROM notes")).toBe(1);
  });

  it("defers foreign keys for one batch, and no longer", async () => {
    const cubby = await notes();
    await cubby.exec("CREATE TABLE tags (note REFERENCES notes)");
    const defer = "PRAGMA defer_foreign_keys = ON";
    const tag = (id) => `INSERT INTO tags VALUES (${id})`;
    const note = (id) => `INSERT INTO notes (id) VALUES (${id})`;
    expect((await cubby.batch(defer, tag(1), note(1))).error).toBeUndefined();
    expect((await cubby.batch(defer, tag(2))).error.message).toBe("FOREIGN KEY constraint failed");
    await cubby.exec(defer);
    expect((await cubby.batch(tag(3), note(3))).error.message).toContain("FOREIGN KEY");
  });
});

describe("limits", () => {
  it("stops reading rows at the limit, even from a query without end", async () => {
    const cubby = await notes({ queryResultBytes: 1000 });
    expect(await cubby.query(`${counting(90)} SELECT i FROM n`)).toHaveLength(90);
    const { error } = await cubby.run(`${counting(1e18)} SELECT i FROM n`);
    expect(error.message).toContain("limits.queryResultBytes");
    const half = `${counting(90)} SELECT i FROM n`;
    expect((await cubby.batch(half, half)).error.message).toContain("limits.queryResultBytes");
  });

  it("undoes a write whose RETURNING rows are too large", async () => {
    const cubby = await notes({ queryResultBytes: 1000 });
    const reply = await cubby.run(
      `${counting(999)} INSERT INTO notes SELECT i, i FROM n RETURNING *`,
    );
    expect(reply.error.message).toContain("limits.queryResultBytes");
    expect(reply.change).toBeUndefined();
    expect(await cubby.value("SELECT count(*) FROM notes")).toBe(0);
  });

  it("refuses to grow past its size, and goes on working", async () => {
    const cubby = await notes({ cubbyBytes: 2 ** 22 });
    const reply = await cubby.run(
      `${counting(999)} INSERT INTO notes SELECT i, randomblob(9000) FROM n`,
    );
    expect(reply.error.message).toContain("limits.cubbyBytes");
    await cubby.exec("INSERT INTO notes VALUES (1, 'a')");
    expect(cubby.loads).toBe(0);
    expect(await cubby.fork("copy").query("SELECT * FROM notes")).toEqual([{ id: 1, text: "a" }]);
  });

  it("refuses a huge value, and a call that changes more than 128 MB", async () => {
    const cubby = await new Site().cubby().setUp("CREATE TABLE files (bytes)");
    expect((await cubby.run("SELECT zeroblob(1e9) || ''")).error.message).toContain("too big");
    const reply = await cubby.run(
      `${counting(130)} INSERT INTO files SELECT zeroblob(1 << 20) FROM n`,
    );
    expect(reply.error.message).toContain("at most 128 MB");
    expect(reply.change).toBeUndefined();
    expect(await cubby.value("SELECT count(*) FROM files")).toBe(0);
  });
});

describe("a bound LIMIT", () => {
  it.each([
    ["LIMIT ?", [2], [1, 2]],
    ["limit/**/?2 OFFSET ?1", [3, 2], [4, 5]],
    ["LIMIT ?, ?", [1, 2], [2, 3]],
    ["LIMIT :count - 1;", { count: 2 }, [1]],
    ["LIMIT ?", ["2"], [1, 2]],
    ["LIMIT ?", [-1], [1, 2, 3, 4, 5]],
  ])("means what it says in %s", async (clause, params, expected) => {
    const rows = await (await notes()).query(`${counting(5)} SELECT i FROM n ${clause}`, params);
    expect(rows.map(({ i }) => i)).toEqual(expected);
  });

  it("leaves the name of a subquery's column as it was written", async () => {
    const rows = await (await notes()).query("SELECT (SELECT 7 LIMIT ?)", [1]);
    expect(rows).toEqual([{ "(SELECT 7 LIMIT ?)": 7 }]);
  });
});
