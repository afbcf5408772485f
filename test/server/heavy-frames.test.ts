import { once } from "node:events";
import { expect, it, vi } from "vitest";
import { WebSocket } from "ws";
import { makeWay } from "../../src/engine/make-way.js";
import { request, until } from "../support/wire.js";
import { ECHO, start } from "./fixtures.js";

vi.mock("../../src/engine/make-way.js", { spy: true });

it("does not bring back a session that is deleted while a frame of megabytes waits", async () => {
  const { server, chat } = await start(ECHO);
  const session = `${server.url}/sessions/s`;
  await chat.turn();
  const socket = new WebSocket(chat.url("ws").replace("http", "ws"));
  await once(socket, "open");
  const closed = once(socket, "close");
  const pause = Promise.withResolvers();
  makeWay.mockClear().mockReturnValueOnce(pause.promise);
  socket.send(JSON.stringify({ type: "USER_TEXT_INPUT", text: "x".repeat(2 ** 21) }));
  await until(() => makeWay.mock.calls.length > 0);

  expect((await request(session, "DELETE")).status).toBeLessThan(300);
  await closed;
  pause.resolve();
  // This commit comes after any that the frame would cause.
  await request(`${server.url}/sessions`, "POST", {});
  expect((await request(session)).status).toBe(404);
});
