import { expect, it } from "vitest";
import { NOTES, Site } from "./support.js";

const TAGGED = `${NOTES}
  CREATE TABLE tags (note REFERENCES notes ON DELETE CASCADE);
  INSERT INTO notes VALUES (1, 'a;b'); INSERT INTO tags VALUES (1)`;

it("rebuilds a table without cascading, whatever the script says of transactions", async () => {
  const cubby = await new Site().cubby().setUp(TAGGED);
  const reply = await cubby.migrate({
    "2-rebuild.sql": `
      PRAGMA foreign_keys = ON;
      BEGIN TRANSACTION;
      CREATE TABLE new_notes (id INTEGER PRIMARY KEY, body TEXT);
      INSERT INTO new_notes SELECT * FROM notes;
      DROP TABLE notes;
      ALTER TABLE new_notes RENAME TO notes;
      COMMIT;
      PRAGMA foreign_keys = OFF;`,
    "3-nothing.sql": "-- Nothing yet.\n",
    "4-trigger.sql": `
      CREATE TRIGGER shout AFTER INSERT ON notes BEGIN
        UPDATE notes SET body = upper(body) WHERE id = new.id;
      END;
      INSERT INTO notes (body) VALUES ('c')`,
  });
  expect(reply.error).toBeUndefined();
  expect(await cubby.fork("copy").value("SELECT group_concat(body) FROM notes")).toBe("a;b,C");
  expect(await cubby.value("SELECT count(*) FROM tags")).toBe(1);
  expect((await cubby.run("INSERT INTO tags VALUES (9)")).error.message).toContain("FOREIGN KEY");
});

it.each([
  ["COMMIT; SELECT * FROM missing", "no such table: missing (in migration 3-bad.sql)"],
  ["DELETE FROM notes", /a row of tags refers to a missing row of notes.*3-bad\.sql/],
  ["ATTACH ':memory:' AS other", /cannot ATTACH.*3-bad\.sql/],
  ["BEGIN\nCREATE TABLE swallowed (x);", /3-bad\.sql/],
  ["PRAGMA foreign_keys = OFF\nCREATE TABLE swallowed (x);", /3-bad\.sql/],
  ["ROLLBACK; CREATE TABLE late (x)", /ROLLBACK.*3-bad\.sql/],
  ["INSERT INTO notes (text) VALUES (?)", /takes 1 parameter.*3-bad\.sql/],
])("changes nothing, and names the file, when %j fails", async (sql, message) => {
  const cubby = await new Site().cubby().setUp(TAGGED);
  const reply = await cubby.migrate({ "2-good.sql": "CREATE TABLE good (x)", "3-bad.sql": sql });
  expect(reply.error.message).toMatch(message);
  expect(reply.change).toBeUndefined();
  expect(
    await cubby.value("SELECT group_concat(name) FROM sqlite_schema WHERE type = 'table'"),
  ).toBe("notes,tags");
  expect((await cubby.run("INSERT INTO tags VALUES (9)")).error.message).toContain("FOREIGN KEY");
});
