import path from "node:path";
import { describe, expect, it } from "vitest";
import { buildAgent } from "../../src/build/build.js";
import { startDev } from "../cli/processes.js";
import { serve, writeFiles } from "../support/server.js";
import { request } from "../support/wire.js";
import { ADD, NOTES, sqlAgent, sqlOn } from "./cubbies-support.js";

const adding = (text) => `INSERT INTO notes (text) VALUES ('${text}');`;
const migrating = (later) => sqlAgent({}, { "1-notes.sql": NOTES, ...later });

describe("migrations", () => {
  it("run once, in numeric order, and a later deploy adds to them", async () => {
    const first = {
      "10-ten.sql": adding("ten"),
      "2-two.sql": adding("two"),
      "README.md": "Not SQL.",
    };
    const server = await serve(migrating(first));
    const sql = sqlOn(server);
    for (const alias of ["branch", "user"]) expect(await sql.notes(alias)).toEqual(["two", "ten"]);
    await server.deploy(migrating({ ...first, "11-more.sql": adding("more") }));
    for (const alias of ["branch", "user"])
      expect(await sql.notes(alias)).toEqual(["two", "ten", "more"]);

    // The restart goes back to the first code, which runs on the newer tables.
    await server.restart();
    expect(await sql.notes("branch")).toEqual(["two", "ten", "more"]);
  });

  it.each(["branch", "agent"])("of scope %s change nothing if one fails halfway", async (alias) => {
    const server = await serve(migrating());
    const sql = sqlOn(server);
    await sql.exec(alias, ADD, ["kept"]);
    const good = { "2-good.sql": adding("two") };
    await server.deploy(
      migrating({ ...good, "3-bad.sql": "DELETE FROM notes;\nDROP TABLE typo;" }),
    );
    expect(await sql.exec(alias, ADD, ["refused"])).toMatch(
      /^MigrationError: .*from 1-notes.sql to 3-bad.sql.*changed nothing.*no such table: typo/,
    );

    const other = sqlOn(server, { sessionId: "other" });
    expect(await other.exec(alias, ADD, ["refused"])).toMatch(/^MigrationError/);
    expect(await other.chat.history()).not.toEqual([]);
    expect((await request(`${server.url}/sessions/other`, "DELETE")).status).toBe(204);

    await server.deploy(migrating({ ...good, "3-bad.sql": adding("mended") }));
    expect(await sql.notes(alias)).toEqual(["kept", "two", "mended"]);
  });

  it("cannot be edited, renamed or preceded once applied, even after a restart", async () => {
    const server = await serve(migrating({ "3-three.sql": adding("draft") }));
    const applied = { "3-three.sql": adding("three") };
    await server.deploy(migrating(applied));
    const sql = sqlOn(server);
    await sql.notes("branch");
    const refusals = [
      [{ "3-three.sql": adding("edited") }, /3-three.sql .*"branch".* has been edited/],
      [{ "3-renamed.sql": adding("three") }, /now has 3-renamed.sql in its place/],
      [{ "2-early.sql": adding("two"), ...applied }, /now has 2-early.sql in its place/],
    ];
    for (const [files, why] of refusals)
      await expect(server.deploy(migrating(files))).rejects.toThrow(why);
    expect(await sql.notes("branch")).toEqual(["three"]);
    await expect(server.restart()).rejects.toThrow(/has been edited/);
  });

  it("are applied again in a fork from before them", async () => {
    const server = await serve(migrating());
    const sql = sqlOn(server);
    await sql.exec("branch", ADD, ["early"]);
    const fromMessageId = (await sql.chat.logged("MESSAGE_STARTED")).messageId;
    await server.deploy(migrating({ "2-two.sql": adding("two") }));
    await sql.exec("branch", ADD, ["late"]);
    await sql.chat.post("fork", { fromMessageId, newBranchId: "fork" });
    expect(await sqlOn(server, { branchId: "fork" }).notes("branch")).toEqual(["early", "two"]);
  });

  it("are noticed by dormer dev", async () => {
    const cwd = migrating();
    const dev = await startDev([], { cwd });
    const sql = sqlOn(dev);
    const save = (text) => () => writeFiles(cwd, { "sql/2-two.sql": adding(text) });
    expect(await sql.notes("branch")).toEqual([]);
    await dev.after(save("two"), "Reloaded agent.");
    expect(await sql.notes("branch")).toEqual(["two"]);
    await dev.after(save("edited"), "has been edited since");
    expect(await sql.notes("branch")).toEqual(["two"]);
  });
});

describe("a folder of migrations", () => {
  const read = async (files) => (await buildAgent(migrating(files))).bundle.manifest.cubbies;
  const LINES = "-- Café\nINSERT INTO notes (text)\nVALUES ('two\nlines');\n";

  it("is the same when saved on Windows", async () => {
    const windows = `\uFEFF${LINES.replaceAll("\n", "\r\n")}`;
    expect(await read({ "2-a.sql": windows })).toEqual(await read({ "2-a.sql": LINES }));
  });

  it.each([
    [{ "add.sql": LINES }, /add.sql: start the name with a number/],
    [{ "2-a.sql": "\n" }, /2-a.sql is empty/],
    [{ "01-other.sql": LINES }, /1-notes.sql has the same number as 01-other.sql/],
    [{ "2-a.sql": Buffer.from(LINES, "utf16le") }, /2-a.sql is not UTF-8/],
    [{ "2-a.sql": Buffer.from(LINES, "latin1") }, /2-a.sql is not UTF-8/],
    [{ [path.join("2-add", "migration.sql")]: LINES }, /2-add is a folder/],
  ])("is refused, by name, if it would be misread: %#", async (files, why) => {
    await expect(read(files)).rejects.toThrow(why);
  });
});
