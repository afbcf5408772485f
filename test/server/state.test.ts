import { readdirSync, statSync } from "node:fs";
import path from "node:path";
import jsonPatch from "fast-json-patch";
import { describe, expect, it } from "vitest";
import { agentFolder, onMessage } from "../support/server.js";
import { itOnSqlite } from "../support/stores.js";
import { ofType, request, until } from "../support/wire.js";
import { report, start, stateful } from "./fixtures.js";

function stateFromDeltas(events) {
  const patch = ofType(events, "STATE_DELTA").flatMap((delta) => delta.patch);
  return jsonPatch.applyPatch({}, patch, true).newDocument;
}

const SHOW = `await ctx.emit("state", ctx.state);`;

describe("shared keys", () => {
  const TODOS = stateful(
    { defaults: `{ todos: [], todosSecret: "hidden" }`, statics: `static shared = ["todos"]` },
    `const { todos } = ctx.state;
     if (input.text === "reset") return ctx.deltaState.reset();
     if (input.text === "replace") return void (ctx.state = { todos: [1], todosSecret: "hidden" });
     todos.push({ title: input.text, tags: [] });
     todos.at(-1).tags.push("new");
     if (todos.length > 2) todos.shift();
     todos.reverse();
     ctx.state.todosSecret += "hidden";`,
  );

  it("start as their defaults, before any turn", async () => {
    const { chat } = await start(TODOS);
    await chat.listen("sse");
    expect(await chat.get("state")).toEqual({ state: { todos: [] }, sequenceNumber: 0 });
  });

  it("are all that clients see, and their patches add up to GET state", async () => {
    const { chat } = await start(TODOS);
    for (const text of ["a", "b", "c", "reset", "d", "replace"]) {
      await chat.turn(text);
      const [events, shown] = [await chat.history(), await chat.get("state")];
      expect(shown).toEqual({ state: stateFromDeltas(events), sequenceNumber: events.length });
      expect(JSON.stringify([events, shown])).not.toMatch(/hidden|Secret/);
    }
    expect((await chat.get("state")).state).toEqual({ todos: [1] });
  });

  it("are none by default", async () => {
    const { chat } = await start(stateful({}, `ctx.state.count += 1;`));
    expect(ofType((await chat.turn()).events, "STATE_DELTA")).toEqual([]);
    expect((await chat.get("state")).state).toEqual({});
  });

  it("follow a change of code, both ways", async () => {
    const sharing = (key) =>
      stateful({ defaults: "{ a: 1, b: 2 }", statics: `static shared = ["${key}"]` }, "");
    const { server, chat } = await start(sharing("a"));
    await chat.turn();
    await server.deploy(agentFolder(sharing("b")));
    await chat.turn();
    expect(stateFromDeltas(await chat.history())).toEqual({ b: 2 });
    expect((await chat.get("state")).state).toEqual({ b: 2 });
  });
});

it("survives sleep and restart, which fields do not", async () => {
  const { server, chat, hasPrinted } = await start(
    stateful(
      { members: `turns = 0; onShutdown() { console.log("asleep"); }` },
      `await ctx.emit("counts", [++ctx.state.count, ++this.turns]);`,
    ),
    { lifecycle: { idleTimeout: 10 } },
  );
  await chat.turn();
  await hasPrinted("asleep");
  expect((await chat.turn()).emitted).toEqual([[2, 1]]);
  await server.restart();
  expect((await chat.turn()).emitted).toEqual([[3, 1]]);
});

it("comes back exactly from a snapshot and the changes after it", async () => {
  const { server, chat } = await start(
    stateful(
      { defaults: "{ notes: [] }" },
      `if (input.text === "show") return ctx.emit("state", ctx.state);
       ctx.state.notes.push(input.text.repeat(15_000));
       if (ctx.state.notes.length > 3) ctx.state.notes.shift();`,
    ),
  );
  const letters = [..."abcdefghijklm"];
  for (const letter of letters) {
    await chat.turn({ text: letter, inputId: letter });
    if ("fkm".includes(letter)) await server.restart();
  }
  await chat.turn({ text: "a", inputId: "a" });
  const notes = letters.slice(-3).map((letter) => letter.repeat(15_000));
  expect((await chat.turn("show")).emitted).toEqual([{ notes }]);
});

describe("versions", () => {
  const FIRST = stateful({ defaults: `{ name: "Ada L" }` }, SHOW);
  const second = (migration) =>
    agentFolder(
      stateful(
        {
          defaults: `{ names: [], added: true }`,
          statics: `static version = 2; static migrate(data, from) { ${migration} }`,
        },
        SHOW,
      ),
    );
  const SPLIT = `return { names: data.name.split(" "), from };`;

  it("migrate older state once, and fill in new defaults", async () => {
    const { server, chat, open } = await start(FIRST);
    await chat.turn();
    await server.deploy(second(SPLIT));
    const migrated = { names: ["Ada", "L"], from: 1, added: true };
    expect((await chat.turn()).emitted).toEqual([migrated]);
    expect((await open("new").turn()).emitted).toEqual([{ names: [], added: true }]);
    await server.deploy(second(`throw new Error("migrated twice");`));
    expect((await chat.turn()).emitted).toEqual([migrated]);
  });

  it("change nothing when migrate throws halfway, and name both", async () => {
    const { server, chat, open } = await start(FIRST);
    const other = open("other");
    await Promise.all([chat.turn(), other.turn()]);
    await server.deploy(second(`delete data.name; throw new Error("halfway");`));
    expect((await chat.attempt("go")).outcome).toMatch(/version 1 to version 2.*halfway/);
    await other.attempt("go");
    expect((await request(`${server.url}/sessions/other`, "DELETE")).status).toBe(204);
    await server.deploy(second(SPLIT));
    expect((await chat.turn()).emitted).toMatchObject([{ names: ["Ada", "L"] }]);
  });

  it("never give newer state to older code", async () => {
    const { server, chat } = await start(FIRST);
    await chat.turn();
    await server.deploy(second(SPLIT));
    await chat.turn();
    await server.restart();
    expect((await chat.attempt("go")).outcome).toMatch(/has version 2.*has version 1/);
  });
});

describe("values", () => {
  it("work as plain ones in emit, structuredClone, a question and the console", async () => {
    const { chat, printed } = await start(
      stateful(
        { defaults: "{ list: [{ a: 1 }] }" },
        `console.log(ctx.state.list);
         await ctx.emit("plain", [ctx.state, structuredClone(ctx.state), ctx.deltaState]);
         await ctx.requestPermission({ name: "save", arguments: ctx.state });`,
      ),
    );
    const state = { list: [{ a: 1 }] };
    await chat.send("go");
    expect((await chat.logged("PERMISSION_REQUEST")).arguments).toEqual(state);
    expect((await chat.logged("plain")).payload).toEqual([state, state, state]);
    expect(printed()[0]).toContain("[ { a: 1 } ]");
  });

  it("that JSON would change are refused at the assignment, with their path", async () => {
    const values = ["new Date()", "new Map()", "new Set()", "1n", "NaN", "new (class A {})()"];
    const tries = values.map((value) => report(`(ctx.state.list[0] = { due: ${value} })`));
    const { chat } = await start(stateful({ defaults: "{ list: [] }" }, tries.join("") + SHOW));
    expect((await chat.turn()).emitted).toEqual([
      ...values.map(() => expect.stringMatching(/^StateValueError: state\.list\[0\]\.due /)),
      { list: [] },
    ]);
  });
});

describe("size", () => {
  const bytesIn = (folder) =>
    readdirSync(folder).reduce((sum, name) => sum + statSync(path.join(folder, name)).size, 0);

  itOnSqlite(
    "of what is written and sent follows the change, up to a limit that keeps the state",
    async () => {
      const { server, chat } = await start(
        stateful(
          { defaults: "{ rows: [] }", statics: `static shared = ["rows"]` },
          `const rows = (count) => Array.from({ length: count }, () => ({ text: crypto.randomUUID().repeat(28) }));
         if (input.text === "fill") ctx.state.rows = rows(10_000);
         if (input.text === "change") ctx.state.rows[5000].text = "changed";
         if (input.text === "overfill") ctx.state.more = rows(2000);
         await ctx.emit("state", [Object.keys(ctx.state), ctx.state.rows[5000].text]);`,
        ),
        { limits: { stateBytes: 11_000_000 } },
      );
      await chat.send("fill");
      await until(async () => !(await chat.get("runs/active")));
      await server.restart();

      const stream = await chat.listen("sse");
      const bytesBefore = bytesIn(server.data);
      await stream.heardEnd(await chat.send("change"));
      expect(stream.blocks.join("").length).toBeLessThan(3000);
      expect(bytesIn(server.data) - bytesBefore).toBeLessThan(200_000);

      const { errorMessage } = await stream.heardEnd(await chat.send("overfill"));
      expect(errorMessage).toMatch(/state\.more.*limits\.stateBytes/);
      await stream.heardEnd(await chat.send("show"));
      expect(ofType(stream.frames, "state").at(-1).payload).toEqual([["rows"], "changed"]);
    },
  );

  it("of the history may pass the heap limit, and the agent still pages through it", async () => {
    const { server, chat } = await start(
      onMessage(`
        if (input.text === "write") return void (await ctx.sendMessage("x".repeat(1_000_000)));
        let [chars, page] = [0, []];
        while ((page = await ctx.history({ limit: 4, before: page[0]?.id })).length > 0) {
          for (const { role, content } of page) if (role === "assistant") chars += content.length;
        }
        await ctx.emit("chars", chars);`),
      { limits: { memoryMb: 64 } },
    );
    for (let count = 1; count <= 70; count++) {
      await chat.send("write");
      if (count % 10 === 0) await until(async () => !(await chat.get("runs/active")));
    }
    await server.restart();
    const stream = await chat.listen("sse");
    expect(await stream.heardEnd(await chat.send("read"))).not.toHaveProperty("errorType");
    expect((await stream.heard("chars")).payload).toBe(70_000_000);
  }, 180_000);
});
