import { describe, expect, it } from "vitest";
import { startServer } from "../../src/server/index.js";
import { serveKillable } from "../support/killable.js";
import { agentFolder } from "../support/server.js";
import { itOnSqlite } from "../support/stores.js";
import { upstream } from "../support/upstream.js";
import { clarification, conversation, until } from "../support/wire.js";
import { ECHO, holding, start, stateful } from "./fixtures.js";

const version = (name) =>
  stateful(
    { members: `onShutdown() { console.log("${name} sleeps"); }` },
    `if (input.text === "ask") await ctx.ask("Go on?");
     await ctx.sendMessage("${name} " + ++ctx.state.count);`,
  );

describe("new code", () => {
  it("deployed ten times during a turn is used from the next, on the same state and stream", async () => {
    const { server, chat, open, printed } = await start(version("v0"));
    const stream = await chat.listen("ws");
    const runId = await chat.send("ask");
    const question = await stream.heard("CLARIFICATION_REQUEST");
    for (let count = 1; count <= 10; count++)
      await server.deploy(agentFolder(version(`v${count}`)));
    expect((await open("other").turn()).said).toEqual(["v10 1"]);
    expect(printed()).toEqual([]);

    await chat.respond(clarification(question, "yes"));
    expect((await chat.completed(runId)).said).toEqual(["v0 1"]);
    await chat.send("next");
    await stream.heard("TEXT_DELTA", ({ text }) => text === "v10 2");
    expect(printed()).toEqual(["v0 sleeps"]);
  });

  it("brought by a restart leaves an open turn on the code it began with", async () => {
    const server = await serveKillable(agentFolder(version("old")));
    const chat = conversation(server);
    const runId = await chat.send("ask");
    const question = await chat.logged("CLARIFICATION_REQUEST");
    await server.kill();
    await server.start(agentFolder(version("new")));
    await server.crash();
    await chat.respond(clarification(question, "yes"));
    expect((await chat.completed(runId)).said).toEqual(["old 1"]);
    expect((await chat.turn()).said).toEqual(["new 2"]);
  });

  it("that does not build, load or finish loading leaves the old code serving", async () => {
    const { server, chat } = await start(version("good"));
    const limits = { blockingMs: 500 };
    for (const source of [
      "export default class {",
      `throw new Error("no"); ${ECHO}`,
      `for (;;); ${ECHO}`,
    ]) {
      await expect(server.deploy(agentFolder(source, { limits }))).rejects.toThrow();
    }
    expect((await chat.turn()).said).toEqual(["good 1"]);
  });
});

describe("a graceful stop", () => {
  itOnSqlite(
    "lets the running turn end, refuses new input, and keeps the queue for the next start",
    async () => {
      const service = await upstream();
      const hook = `onShutdown() { console.log("shutdown"); }`;
      const { server, chat, printed } = await start(holding(service, hook), service.allowed);
      const streams = [await chat.listen("sse"), await chat.listen("ws")];
      const running = await chat.send("hold");
      const queued = await chat.send("queued");
      await service.received("/hold");

      const closed = server.close();
      expect((await chat.post("inputs", { text: "late" })).status).toBe(503);
      service.release();
      await closed;
      for (const stream of streams) {
        await until(() => stream.isClosed);
        expect(stream.frames.at(-1)).toMatchObject({ runtimeRunId: running, cancelled: false });
      }
      expect(streams[1].closeCode).toBe(1001);
      expect(printed()).toEqual(["shutdown"]);

      await server.restart();
      expect((await chat.completed(queued)).said).toEqual(["queued"]);
    },
  );

  it("keeps an open question, without calling the shutdown hook inside its turn", async () => {
    const { server, chat, printed } = await start(version("v1"));
    const runId = await chat.send("ask");
    const question = await chat.logged("CLARIFICATION_REQUEST");
    await server.restart();
    expect(printed()).toEqual([]);
    await chat.respond(clarification(question, "yes"));
    expect((await chat.completed(runId)).said).toEqual(["v1 1"]);
  });
});

it("refuses a second server on the same data folder, and the first keeps serving", async () => {
  const { server, chat } = await start(ECHO);
  await expect(startServer({ data: server.data, port: 0 })).rejects.toThrow(/another|in use/i);
  await chat.turn();
});
