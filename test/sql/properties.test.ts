import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { expect, it } from "vitest";
import { localSqlHost, startSqlHostProcess } from "../../src/sql/index.js";
import { Site, counting } from "./support.js";

const SCHEMA = `
  CREATE TABLE items (id INTEGER PRIMARY KEY, rank INTEGER, body TEXT);
  CREATE VIRTUAL TABLE search USING fts5 (words);
  CREATE TRIGGER indexed AFTER INSERT ON items BEGIN
    INSERT INTO search VALUES ('w' || new.id || ' r' || new.rank);
  END;`;

const VIEWS = [
  "SELECT name, sql FROM sqlite_schema ORDER BY name",
  "SELECT id, rank, length(body) AS length, substr(body, -20) AS tail FROM items ORDER BY id",
  "SELECT rowid, words FROM search WHERE search MATCH 'w1* OR r2*' ORDER BY rowid",
  "PRAGMA user_version",
  "PRAGMA integrity_check",
];

const id = fc.integer({ min: 1, max: 60 });
const size = fc.constantFrom(0, 10, 300, 5000, 40_000);
const conflict = fc.constantFrom("ABORT", "FAIL", "IGNORE", "REPLACE", "REPLACE", "ROLLBACK");

const statement = fc
  .tuple(id, id, size, conflict, fc.nat(11))
  .map(([a, b, length, onConflict, choice]) => {
    const body = `printf('%.${length}c', char(${65 + a})) || ${b}`;
    const insert = `INSERT OR ${onConflict} INTO items (id, rank, body)`;
    return [
      `${insert} VALUES (${a}, ${b}, ${body})`,
      `${insert} VALUES (NULL, ${b}, ${body}) RETURNING id`,
      `${counting(b)} ${insert} SELECT ${a + 60} - i, i, ${body} FROM n`,
      `${counting(b)} ${insert} SELECT NULL, i, ${body} FROM n`,
      `UPDATE items SET body = ${body} WHERE id % ${b} = 0`,
      `UPDATE items SET rank = rank + 1 WHERE id > ${a}`,
      `DELETE FROM items WHERE id % ${b} < 3`,
      `CREATE INDEX by_${a % 2} ON items (rank, substr(body, 1, ${b}))`,
      `DROP INDEX by_${a % 2}`,
      `ALTER TABLE items ADD extra_${a % 3} DEFAULT ${b}`,
      `INSERT INTO search (search) VALUES ('optimize')`,
      `PRAGMA user_version = ${a}`,
    ][choice];
  });

const call = fc.record({
  kind: fc.constantFrom("call", "call", "call", "call", "lostCall"),
  sqls: fc.oneof(fc.tuple(statement), fc.array(statement, { minLength: 2, maxLength: 3 })),
  checkpoint: fc.nat(7).map((n) => n === 0),
});
const event = fc.record({ kind: fc.constantFrom("restart", "crash", "removeCache", "fork") });
const step = fc.tuple(fc.oneof({ weight: 3, arbitrary: call }, event), fc.nat(), fc.nat());

/** Plain SQLite in memory, given the calls behind a cubby's changes. */
function modelOf(calls) {
  const database = new DatabaseSync(":memory:");
  database.exec(SCHEMA);
  for (const sqls of calls) runOnModel(database, sqls);
  return database;
}

function runOnModel(database, sqls) {
  try {
    database.exec(sqls.length > 1 ? `BEGIN; ${sqls.join(";")}; COMMIT` : sqls[0]);
    return "ok";
  } catch {
    if (database.isTransaction) database.exec("ROLLBACK");
    return "failed";
  }
}

async function expectToMatch(cubby, model) {
  for (const sql of VIEWS) {
    expect(await cubby.query(sql), sql).toEqual(model.prepare(sql).all());
  }
}

async function play(site, steps) {
  // `calls[n]` made `cubby.changes[n + 1]`; the first change is the schema.
  const branches = [{ cubby: await site.cubby("0").setUp(SCHEMA), calls: [], model: modelOf([]) }];
  for (const [{ kind, sqls, checkpoint }, which, when] of steps) {
    const { cubby, calls, model } = branches[which % branches.length];
    const wantsRows = sqls?.length > 1 || sqls?.[0].includes("RETURNING");
    const request = { statements: sqls?.map((sql) => ({ sql })), wantsRows, checkpoint };
    if (kind === "call") {
      const { error, change } = await cubby.call(request);
      expect(error ? "failed" : "ok", error?.message).toBe(runOnModel(model, sqls));
      if (change) calls.push(sqls);
    } else if (kind === "lostCall") {
      await cubby.ask(request);
    } else if (kind === "fork") {
      const kept = calls.slice(0, when % (calls.length + 1));
      const fork = cubby.fork(String(branches.length), kept.length + 1);
      branches.push({ cubby: fork, calls: kept, model: modelOf(kept) });
      await expectToMatch(fork, branches.at(-1).model);
    } else {
      await site[kind]();
    }
  }
  for (const { cubby, model } of branches) {
    await expectToMatch(cubby, model);
    await expectToMatch(cubby.fork("rebuilt"), model);
    model.close();
  }
}

it.each([
  ["in this process", localSqlHost, 40],
  ["in a child process", startSqlHostProcess, 4],
])(
  "matches plain SQLite at every version, through any mishap, %s",
  async (_name, start, numRuns) => {
    const site = new Site({ start });
    const steps = fc.array(step, { minLength: 20, maxLength: 60, size: "max" });
    await fc.assert(
      fc.property(steps, (steps) => play(site, steps)),
      { seed: 20270114, numRuns },
    );
  },
);
