import { expect, it } from "vitest";
import { callerAgent, chatPath } from "../access/support.js";
import { until } from "../support/wire.js";
import { openSocket, requestHead, serveCapped } from "./support.js";

const UPGRADE = {
  connection: "Upgrade",
  upgrade: "websocket",
  "sec-websocket-version": 13,
  "sec-websocket-key": Buffer.alloc(16).toString("base64"),
};

/** Asks for streams of both kinds, all at once. */
async function askForStreams(server, { headers }, sessionId, count) {
  const sockets = await Promise.all(Array.from({ length: count }, () => openSocket(server)));
  const sse = requestHead(`GET ${chatPath(sessionId)}/events/live`, headers);
  const ws = requestHead(`GET ${chatPath(sessionId)}/ws`, { ...headers, ...UPGRADE });
  sockets.forEach((socket, index) => socket.write(index % 2 ? sse : ws));
  await until(() => sockets.every(({ received }) => received));
  const outcomes = sockets.map(({ received }) => received.slice(9, 12).replace(/101|200/, "open"));
  return { sockets, outcomes: outcomes.sort().join(" ") };
}

it("counts streams that open at the same moment, for a user and in all, until they close", async () => {
  const server = await serveCapped(await callerAgent(), { streamsPerUser: 3, streams: 4 });
  const [user, other] = [await server.user("a"), await server.user("b")];
  expect((await askForStreams(server, server.operator, "taken", 1)).outcomes).toBe("open");
  expect((await askForStreams(server, user, "taken", 1)).outcomes).toBe("404");

  const { sockets, outcomes } = await askForStreams(server, user, "s", 6);
  expect(outcomes).toBe("429 429 429 open open open");
  expect((await askForStreams(server, other, "other", 2)).outcomes).toBe("503 503");
  for (const socket of sockets) socket.destroy();
  await user.turn("Time enough for them to close");
  expect((await askForStreams(server, other, "other", 3)).outcomes).toBe("open open open");
});

it("closes silent sockets to let users in, and never one that is in use", async () => {
  const server = await serveCapped(await callerAgent(), { connections: 20 });
  const user = await server.user("a");
  const streams = [await user.listen("sse"), await user.listen("ws")];
  const silent = await Promise.all(Array.from({ length: 300 }, () => openSocket(server)));
  await until(() => silent.filter(({ closed }) => !closed).length <= 18);
  await user.turn("hi");
  for (const stream of streams) await stream.heard("caller");
});

it("closes requests whose bodies never come, to let others in", async () => {
  const server = await serveCapped(await callerAgent(), { connections: 20 });
  const [user, other] = [await server.user("a"), await server.user("b")];
  const headers = { ...user.headers, "content-length": 2, expect: "100-continue" };
  for (let count = 0; count < 40; count++) {
    const socket = await openSocket(server);
    socket.write(requestHead("POST /sessions", headers));
    expect(await until(() => socket.received)).toMatch(/^HTTP\/1.1 100/);
  }
  await other.turn("hi");
});

it("tells a new connection when all are in use", async () => {
  const server = await serveCapped(await callerAgent(), { connections: 4 });
  expect((await askForStreams(server, server.operator, "s", 4)).outcomes).toBe(
    "open open open open",
  );
  const socket = await openSocket(server);
  await until(() => /^HTTP\/1.1 503[^]*4 connections in use/.test(socket.received));
});
