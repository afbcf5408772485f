import { readdirSync, rmSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { testAgent } from "../../src/testing/index.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { storedRows } from "../support/stores.js";
import { conversation, request } from "../support/wire.js";
import { ADD, LIST, cacheFiles, sqlAgent, sqlOn } from "./cubbies-support.js";

describe("a cubby", () => {
  it("belongs to a branch, or is shared among sessions, and outlasts its cache", async () => {
    const server = await serve(sqlAgent());
    const [first, second] = ["a", "b"].map((sessionId) => sqlOn(server, { sessionId }));
    for (const alias of ["branch", "user", "agent"]) {
      await first.exec(alias, ADD, ["a"]);
      await second.exec(alias, ADD, ["b"]);
    }
    const read = async () => [
      await first.notes("branch"),
      await second.notes("branch"),
      await first.notes("user"),
      await second.notes("agent"),
    ];
    const expected = [["a"], ["b"], ["a", "b"], ["a", "b"]];
    expect(await read()).toEqual(expected);
    await server.restart(() => rmSync(path.join(server.data, "cache"), { recursive: true }));
    expect(await read()).toEqual(expected);
  });

  it("is out of another agent's reach, even under the same alias", async () => {
    const server = await serve(sqlAgent(), sqlAgent({ id: "other" }));
    for (const alias of ["branch", "user", "agent"]) {
      await sqlOn(server).exec(alias, ADD, ["mine"]);
      expect(await sqlOn(server, { agentId: "other" }).notes(alias)).toEqual([]);
    }
  });

  it("takes and gives back every kind of value, from ordinary SQLite", async () => {
    const body = `
      const db = ctx.cubby("db");
      await db.batch([
        "CREATE TABLE t (big INTEGER, data BLOB, flag, doc)",
        "CREATE VIRTUAL TABLE search USING fts5 (text)",
        { sql: "CREATE TRIGGER copy AFTER INSERT ON t BEGIN INSERT INTO search VALUES (new.doc ->> 'say'); END" },
      ]);
      const values = [2n ** 63n - 1n, new Uint8Array([0, 255]), true, '{"say":"héllo world"}'];
      const [row] = await db.query("INSERT INTO t VALUES (?, ?, ?, ?) RETURNING *", values);
      await ctx.emit("row", [row.big === values[0], row.data instanceof Uint8Array, [...row.data], row.flag]);
      await ctx.emit("found", await db.query("SELECT text FROM search(:word)", { word: "hello" }));
      await ctx.emit("counts", await db.exec("INSERT INTO t (flag) VALUES (0), (0)"));
      await ctx.emit("lists", await db.values("SELECT 1 AS d, 2 AS d UNION SELECT 3, 4"));
      for (const bad of [() => db.query("SELECT 1 AS d, 2 AS d"), () => db.exec("SELECT ?", [new Date()]), () => db.batch([null]), () => ctx.cubby(input.text).exec("SELECT 1")]) {
        await ctx.emit("refused", await bad().catch((error) => error.message));
      }`;
    const server = await serve(agentFolder(onMessage(body), { cubbies: [{ alias: "db" }] }));
    expect((await conversation(server).turn("nope")).emitted).toEqual([
      [true, true, [0, 255], 1],
      [{ text: "héllo world" }],
      { changes: 2, lastInsertRowid: 3 },
      [
        [1, 2],
        [3, 4],
      ],
      expect.stringContaining('two columns named "d"'),
      expect.stringContaining("SQL parameter 1 is a Date"),
      expect.stringContaining("Each statement of a batch"),
      expect.stringContaining('no cubby "nope". dormer.config.ts declares: db'),
    ]);
  });

  it.each(["branch", "user"])("of scope %s refuses what is unsafe, whole", async (alias) => {
    const server = await serve(sqlAgent());
    const sql = sqlOn(server);
    const outside = path.join(server.data, "outside.db");
    const add = "INSERT INTO notes (text) VALUES ('x')";
    const refusals = [
      [`ATTACH '${outside}' AS other`, /cannot ATTACH/],
      [`VACUUM INTO '${outside}'`, /cannot run VACUUM/],
      ["SELECT load_extension('none')", /extensions/],
      ["PRAGMA journal_mode = DELETE", /PRAGMA journal_mode/],
      ["BEGIN", /Use batch/],
      ["CREATE TEMP TABLE t (a)", /temporary/],
      [`${add}; ${add}`, /statement/],
    ];
    for (const [text, why] of refusals) expect(await sql.exec(alias, text)).toMatch(why);
    expect(await sql.batch(alias, [add, "INSERT INTO notes VALUES (9, NULL)"])).toMatch(/NOT NULL/);
    expect(await sql.notes(alias)).toEqual([]);
    expect(readdirSync(server.data)).not.toContain("outside.db");
  });
});

describe("a call that goes too far", () => {
  const ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

  it("fails alone if it runs away, while its neighbours write once", async () => {
    const server = await serve(sqlAgent({ limits: { queryTimeoutMs: 2000 } }));
    const [greedy, modest] = ["a", "b"].map((sessionId) => sqlOn(server, { sessionId }));
    await greedy.exec("branch", ADD, ["before"]);
    let failure;
    void greedy.exec("branch", `${ENDLESS} SELECT max(i) FROM n`).then((text) => (failure = text));
    const written = [];
    while (!failure) {
      written.push(`${written.length}`);
      for (const alias of ["branch", "agent"]) await modest.exec(alias, ADD, [written.at(-1)]);
    }
    expect(failure).toMatch(/^SqlError: .*2000 ms/);
    expect([await modest.notes("branch"), await modest.notes("agent")]).toEqual([written, written]);
    expect(await greedy.notes("branch")).toEqual(["before"]);
  });

  it("fails alone if its result or its cubby is too large, until a deploy raises the limit", async () => {
    const server = await serve(
      sqlAgent({ limits: { queryResultBytes: 5000, cubbyBytes: 65_536 } }),
    );
    const sql = sqlOn(server);
    const addLarge = () =>
      sql.exec("branch", "INSERT INTO notes (text) VALUES (hex(zeroblob(50000)))");
    await sql.exec("branch", ADD, ["kept"]);
    expect(await sql.query("branch", `${ENDLESS} SELECT i FROM n`)).toMatch(/queryResultBytes/);
    expect(await addLarge()).toMatch(/cubbyBytes/);
    expect(await sql.notes("branch")).toEqual(["kept"]);

    await server.deploy(sqlAgent());
    expect(await addLarge()).toMatchObject({ changes: 1 });
    expect(await sql.query("branch", LIST)).toHaveLength(2);
  });
});

it("frees a deleted session's data and cache files, and leaves shared cubbies whole", async () => {
  const server = await serve(sqlAgent());
  const sql = sqlOn(server);
  await sql.exec("user", ADD, ["shared"]);
  await sql.exec("branch", "INSERT INTO notes (text) VALUES (hex(randomblob(500000)))");
  const fromMessageId = (await sql.chat.history()).findLast((event) => event.messageId).messageId;
  await sql.chat.post("fork", { fromMessageId, newBranchId: "fork" });
  await server.restart();
  await sqlOn(server, { branchId: "fork" }).exec("branch", ADD, ["forked"]);
  expect(cacheFiles(server)).toHaveLength(3);

  expect((await request(`${server.url}/sessions/s`, "DELETE")).status).toBe(204);
  await expect.poll(() => cacheFiles(server)).toHaveLength(1);
  await server.restart(async () => {
    for (const table of ["branches", "segments", "page_versions", "receipts"])
      expect(await storedRows(server.data, table), table).toBe(0);
  });
  expect([await sql.notes("branch"), await sql.notes("user")]).toEqual([[], ["shared"]]);
});

it("keeps the echo example's messages in its cubby", async () => {
  const echo = await testAgent(fileURLToPath(new URL("../../examples/echo", import.meta.url)));
  try {
    await echo.send("hi");
    await echo.crash();
    await echo.send("there");
    expect(await echo.query("history", "SELECT text, ts FROM messages")).toEqual([
      { text: "hi", ts: expect.any(Number) },
      { text: "there", ts: expect.any(Number) },
    ]);
  } finally {
    await echo.close();
  }
});
