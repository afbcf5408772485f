import { setTimeout as sleep } from "node:timers/promises";
import { expect, it } from "vitest";
import { serveKillable } from "../support/killable.js";
import { onMessage } from "../support/server.js";
import { conversation } from "../support/wire.js";
import { ADD, withCubbies } from "./cubbies-support.js";

const ROUNDS = 60;
const SESSIONS = ["a", "b", "c"];

const WRITER = onMessage(`
  if (input.text === "count") {
    const sql = "SELECT count(*) AS total, count(DISTINCT text) AS different, (SELECT * FROM pragma_integrity_check) AS integrity FROM notes";
    for (const alias of ["branch", "user", "agent"]) await ctx.emit(alias, (await ctx.cubby(alias).query(sql))[0]);
    return;
  }
  for (let round = 0; round < ${ROUNDS}; round++) {
    await Promise.all(["branch", "user", "agent"].map((alias) => ctx.cubby(alias).exec("${ADD}", [input.text + round])));
    await ctx.emit("round", round);
    await sleep(5);
  }`);

it("makes each write once, in every scope, when the server is killed among them", async () => {
  const server = await serveKillable(withCubbies(WRITER));
  const chats = SESSIONS.map((sessionId) => conversation(server, { sessionId }));
  const runIds = await Promise.all(chats.map((chat) => chat.send(chat.sessionId)));
  for (const round of [2, 15, 30]) {
    await chats[0].logged("round", ({ payload }) => payload >= round);
    await sleep(round % 4);
    await server.crash();
  }
  for (const [index, chat] of chats.entries()) {
    const { emitted } = await chat.completed(runIds[index]);
    expect(emitted).toEqual([...Array(ROUNDS).keys()]);
  }

  const whole = (total) => ({ total, different: total, integrity: "ok" });
  const shared = whole(ROUNDS * SESSIONS.length);
  expect((await chats[0].turn("count")).emitted).toEqual([whole(ROUNDS), shared, shared]);
});
