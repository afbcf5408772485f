import { randomBytes } from "node:crypto";
import { readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { modelServer } from "../support/model-server.js";
import { agentFolder, writeFiles } from "../support/server.js";
import { ofType, until } from "../support/wire.js";
import { SCORE, chatPath, serveSecured } from "./support.js";

const NOTES = { "1-notes.sql": "CREATE TABLE notes (text TEXT)" };

/** Keeps each text in its state and in a cubby of each scope, and runs the SQL that it is sent. */
function keeper({ statics = "", migrations = NOTES, config = {} } = {}) {
  const source = `
    class State extends DeltaState { ${statics}; defaults() { return { last: "" }; } }
    export default class extends BaseAgent {
      static State = State;
      async onMessage(ctx, { text }) {
        ctx.state.last = text;
        await ctx.cubby("branch").exec("INSERT INTO notes VALUES (?)", [text]);
        await ctx.cubby("user").exec("INSERT INTO notes VALUES (?)", [text]);
      }
      @OnEvent("sql") async sql({ payload }, ctx) {
        for (const sql of payload) await ctx.cubby("user").exec(sql);
      }
      @OnEvent("remind") remind({ payload }, ctx) {
        return ctx.schedule("later", { at: Date.UTC(2100, 0) }, payload);
      }
      @OnEvent("think") think(event, ctx) { return ctx.models.llm.infer({ prompt: "Hi" }); }
    }`;
  const folder = agentFolder(source, {
    cubbies: ["branch", "user"].map((scope) => ({ alias: scope, scope, migrations: "sql" })),
    models: { llm: "openai/gpt" },
    settings: [
      { key: "tone", type: "string", userWritable: true },
      { key: "password", type: "secret", userWritable: true },
    ],
    ...config,
  });
  writeFiles(path.join(folder, "sql"), migrations);
  return folder;
}

async function start(agent = keeper(), options = {}) {
  const server = await serveSecured({ agents: [agent], ...options });
  async function exported(userId = "a") {
    const { headers } = server.operator;
    const text = await (await fetch(`${server.url}/users/${userId}/export`, { headers })).text();
    return text
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  }
  const erase = async () => (await server.operator.call("DELETE", "/users/a")).status;
  return { server, user: await server.user("a"), exported, erase };
}

const rowsOf = (records) =>
  ofType(records, "row").map(
    ({ branchId = "-", cubby, row }) => `${branchId} ${cubby} ${row.text}`,
  );
const kindsOf = (records) => records.map(({ type }) => type);

/** A file may go between being listed and being read. */
function filesHolding({ data }, text) {
  return readdirSync(data, { recursive: true }).filter((name) => {
    try {
      return readFileSync(path.join(data, name)).includes(text);
    } catch {
      return false;
    }
  });
}

describe("a user's export", () => {
  it("has all that is theirs once, and no secret or other user's data", async () => {
    const { server, user, exported } = await start();
    await (await server.user("b")).turn("not mine", "other");
    await user.call("POST", "/sessions", { sessionId: "s", metadata: { topic: "tea" } });
    await user.call("PATCH", "/agents/agent/sessions/s/config", {
      tone: "dry",
      password: "hunter2",
    });
    const bytes = randomBytes(500_000);
    await user.upload(bytes);
    await user.turn("one");
    const [{ messageId }] = ofType(await user.turn("two"), "MESSAGE_STARTED");
    await user.call("POST", `${chatPath()}/fork`, { newBranchId: "f", beforeMessageId: messageId });
    await user.turn("three", "s", "f");
    const { body: score } = await user.call("POST", "/evals/scores", SCORE);

    const records = await exported();
    expect(records.at(-1)).toEqual({ type: "end", omissions: 0 });
    expect(ofType(records, "score")).toMatchObject([{ branchId: "main", score }]);
    expect(ofType(records, "session")).toMatchObject([{ session: { metadata: { topic: "tea" } } }]);
    expect(ofType(records, "config").map(({ config }) => config)).toEqual([{ tone: "dry" }]);
    expect(ofType(records, "branch").map(({ branchId }) => branchId)).toEqual(["main", "f"]);
    const said = ofType(records, "event").filter(({ event }) => event.type === "CONTENT_ADDED");
    expect(said.map(({ event }) => event.content.text)).toEqual(["one", "two", "three"]);
    const served = (await user.events("s", "f")).at(-1);
    expect(ofType(records, "event").at(-1).sequenceNumber).toBe(served.sequenceNumber);
    expect(ofType(records, "state").map(({ state }) => state.last)).toEqual(["two", "three"]);
    expect(ofType(records, "file").map(({ base64 }) => base64)).toEqual([bytes.toString("base64")]);
    expect(rowsOf(records)).toEqual([
      ...["main branch one", "main branch two", "f branch one", "f branch three"],
      ...["- user one", "- user two", "- user three"],
    ]);
    expect(JSON.stringify(records)).not.toMatch(/hunter2|password|not mine/);
  });

  it("has the payloads of inputs and of pending schedules, once for all forks", async () => {
    const { user, exported } = await start();
    const payload = { about: "tea" };
    await user.turn({ type: "remind", payload });
    const [{ messageId }] = ofType(await user.turn("one"), "MESSAGE_STARTED");
    await user.call("POST", `${chatPath()}/fork`, { newBranchId: "f", fromMessageId: messageId });
    await user.turn("two", "s", "f");

    const records = await exported();
    expect(ofType(records, "input")).toMatchObject([
      { branchId: "main", input: { type: "remind", payload, from: "user" } },
      { branchId: "main", input: { type: "user_message", payload: { text: "one" } } },
      { branchId: "f", input: { payload: { text: "two" } } },
    ]);
    expect(ofType(records, "schedule")).toMatchObject([
      { branchId: "main", schedule: { key: "later", at: "2100-01-01T00:00:00.000Z", payload } },
    ]);
  });

  it("has every row of every kind of table, and says which it could not read", async () => {
    const { user, exported } = await start(
      keeper({ config: { limits: { queryResultBytes: 9000 } } }),
    );
    const count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300)";
    const payload = [
      `CREATE TABLE "a ""b" (x, y, PRIMARY KEY (y, x)) WITHOUT ROWID`,
      `${count} INSERT INTO "a ""b" SELECT i, i % 7 FROM n`,
      "CREATE TABLE shadowed (rowid, big, bytes)",
      `${count} INSERT INTO shadowed SELECT 1, 9007199254740993, x'ff' FROM n`,
      "CREATE VIRTUAL TABLE search USING fts5(text)",
      "INSERT INTO search VALUES ('found')",
      "INSERT INTO notes VALUES (zeroblob(6000))",
      "ALTER TABLE notes ADD COLUMN more",
      "UPDATE notes SET more = text",
    ];
    await user.turn({ type: "sql", payload });
    await user.call("DELETE", "/sessions/s");

    const records = await exported();
    const rows = (name) =>
      ofType(records, "row")
        .filter(({ table }) => table === name)
        .map(({ row }) => row);
    expect(
      rows('a "b')
        .map(({ x }) => x)
        .sort((a, b) => a - b),
    ).toEqual(Array.from({ length: 300 }, (_, index) => index + 1));
    const row = { rowid: 1, big: { int: "9007199254740993" }, bytes: { blob: "/w==" } };
    expect(rows("shadowed")).toEqual(Array(300).fill(row));
    expect(rows("search")).toEqual([{ text: "found" }]);
    expect(ofType(records, "row")).toHaveLength(601);
    expect(ofType(records, "omission")).toMatchObject([{ cubby: "user", table: "notes" }]);
    expect(records.at(-1)).toEqual({ type: "end", omissions: 1 });
  });
});

describe("erasing a user", () => {
  it("removes their data, usage and caches, ends their streams, and spares others", async () => {
    const model = await modelServer();
    const { server, user, exported, erase } = await start(keeper(), { env: () => model.env });
    const other = await server.user("b");
    for (const [caller, sessionId] of [
      [user, "s"],
      [other, "other"],
    ]) {
      await caller.turn(`closed cache of ${sessionId}.`, sessionId);
      await caller.turn({ type: "think" }, sessionId);
    }
    expect((await user.call("POST", "/evals/scores", SCORE)).status).toBe(201);
    await server.restart();
    await user.turn("open cache", "second");
    const streams = [await user.listen("sse"), await user.listen("ws", "second")];
    const othersStream = await other.listen("ws", "other");
    const others = (await exported("b")).slice(1);
    expect(filesHolding(server, "closed cache of s.").join()).toContain("cache");
    expect(ofType(await exported(), "usage")).toMatchObject([{ usage: { userId: "a" } }]);

    expect(await erase()).toBe(204);
    await until(() => streams.every(({ isClosed }) => isClosed));
    expect(kindsOf(await exported())).toEqual(["user", "end"]);
    await expect.poll(() => filesHolding(server, "open cache")).toEqual([]);
    expect(filesHolding(server, "closed cache of s.")).toEqual([]);
    expect((await exported("b")).slice(1)).toEqual(others);
    expect((await server.operator.call("GET", "/evals/scores?evaluatorName=e")).body).toEqual([]);
    expect(othersStream.isClosed).toBe(false);
    expect(await erase()).toBe(204);

    await user.turn("afresh");
    expect(rowsOf(await exported())).toEqual(["main branch afresh", "- user afresh"]);
  });
});

it.each([
  ["a state migration fails", { statics: `static version = 2; static migrate() { throw "no"; }` }],
  ["a SQL migration fails", { migrations: { ...NOTES, "2-bad.sql": "DELETE FROM notes; NO" } }],
  ["the agent has been deleted", undefined],
])("exports and erases a user when %s", async (_, change) => {
  const { server, user, exported, erase } = await start();
  await user.turn("kept");
  if (change) {
    await server.deploy(keeper(change));
    expect((await user.turn("kept")).at(-1).errorMessage).toMatch(/migrat/i);
  } else {
    expect((await server.operator.call("DELETE", "/agents/agent")).status).toBe(204);
    await server.restart({ agents: [] });
  }
  const records = await exported();
  expect(ofType(records, "state")).toMatchObject([{ state: { last: "kept" } }]);
  expect(rowsOf(records)).toEqual(["main branch kept", "- user kept"]);
  expect(await erase()).toBe(204);
  expect(kindsOf(await exported())).toEqual(["user", "end"]);
});
