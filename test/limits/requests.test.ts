import { expect, it } from "vitest";
import { callerAgent, chatPath, refusalOf } from "../access/support.js";
import { until } from "../support/wire.js";
import { openSocket, requestHead, serveCapped } from "./support.js";

const MIB = 2 ** 20;
const INPUTS = `${chatPath()}/inputs`;
const times = (count, make) =>
  Promise.all(Array.from({ length: count }, (_, index) => make(index)));

it("refuses a body, frame or upload that is too large, too deep or too dense", async () => {
  const server = await serveCapped(await callerAgent());
  const user = await server.user("a");
  await user.turn(`Brackets in text do not count: \\" ${"[".repeat(100)}`);

  for (const path of [INPUTS, "/sessions/s/branches/main/content"]) {
    const socket = await openSocket(server);
    socket.write(requestHead(`POST ${path}`, { ...user.headers, "content-length": 2 ** 40 }));
    await until(() => /^HTTP\/1.1 413[^]*BodyTooLarge/.test(socket.received));
  }
  const unannounced = await openSocket(server);
  unannounced.write(
    requestHead(`POST ${INPUTS}`, { ...user.headers, "transfer-encoding": "chunked" }),
  );
  unannounced.write(`fffffff\r\n${"x".repeat(9 * MIB)}`);
  await until(() => /^HTTP\/1.1 413/.test(unannounced.received));
  expect((await user.upload(Buffer.alloc(32 * MIB + 1))).status).toBe(413);

  const deep = "[".repeat(4 * MIB) + "]".repeat(4 * MIB);
  const dense = `[${"{},".repeat(2.5 * MIB)}{}]`;
  expect(refusalOf(await user.call("POST", INPUTS, deep))).toBe("400 TooDeep");
  expect(refusalOf(await user.call("POST", INPUTS, dense))).toBe("413 TooManyValues");

  const stream = await user.listen("ws");
  stream.send(deep);
  await stream.heard("INPUT_REJECTED", ({ code }) => code === "TooDeep");
  stream.send("x".repeat(8 * MIB + 1));
  expect(await until(() => stream.closeCode)).toBe(1009);
  await user.turn("still here");
});

it("serves small inputs while a gigabyte of unfinished bodies and frames is offered", async () => {
  const server = await serveCapped(await callerAgent());
  const part = Buffer.alloc(8 * MIB - 1, " ");
  const users = await times(4, (index) => server.user(`user-${index}`));
  const streams = await times(64, (index) => users[index % 4].listen("ws", `s${index % 4}`));
  const sockets = await times(64, async (index) => {
    const socket = await openSocket(server);
    const headers = { ...users[index % 4].headers, "content-length": 8 * MIB };
    socket.write(requestHead("POST /sessions/search", headers));
    socket.write(part);
    return socket;
  });
  for (const { socket } of streams) socket.send(part, { fin: false });

  const refused = () => [
    ...sockets.filter(({ received }) => /^HTTP\/1.1 (429|503)/.test(received)),
    ...streams.filter(({ isClosed }) => isClosed),
  ];
  await until(() => refused().length >= 128 - 16);
  await (await server.user("a")).turn("small");

  for (const socket of sockets) socket.destroy();
  for (const stream of streams) stream.close();
  await until(async () => (await users[0].upload(Buffer.alloc(32 * MIB), "s0")).status === 201);
});

it("gives one user only a share of the room for bodies, and frees it as each is answered", async () => {
  const server = await serveCapped(await callerAgent(), { incomingBytesPerUser: MIB });
  const [user, other] = [await server.user("a"), await server.user("b")];
  const large = `{}${" ".repeat(0.7 * MIB)}`;
  const stream = await user.listen("ws");
  for (let count = 1; count <= 3; count++) {
    expect((await user.call("POST", "/sessions/search", large)).status).toBe(200);
    stream.send(large);
    await until(() => stream.frames.length === count);
  }

  // Neither body ends, so whichever the server reads last finds no room.
  const sockets = [await openSocket(server), await openSocket(server)];
  for (const socket of sockets) {
    socket.write(requestHead("POST /sessions/search", { ...user.headers, "content-length": MIB }));
    socket.write(large);
  }
  await until(() =>
    sockets.some(({ received }) => /^HTTP\/1.1 429.*TooMuchAtOnce/s.test(received)),
  );
  expect((await other.call("POST", "/sessions/search", large)).status).toBe(200);
});

it("holds only so many downloads for a user who does not read them", async () => {
  const server = await serveCapped(await callerAgent(), { outgoingBytesPerUser: 40 * MIB });
  const user = await server.user("a");
  await user.call("POST", "/sessions", { sessionId: "s" });
  const { contentId } = await (await user.upload(Buffer.alloc(16 * MIB))).json();
  const url = `${server.url}/sessions/s/branches/main/content/${contentId}`;
  const sizeOf = (response) =>
    response.arrayBuffer().then(
      ({ byteLength }) => byteLength,
      () => "cut",
    );

  const unread = [];
  for (let count = 0; count < 4; count++) unread.push(await fetch(url, { headers: user.headers }));
  expect(await Promise.all(unread.map(sizeOf))).toEqual([16 * MIB, 16 * MIB, "cut", "cut"]);
  expect(await sizeOf(await fetch(url, { headers: user.headers }))).toBe(16 * MIB);
});

it("slows one user's requests and frames, and nobody else's", async () => {
  const server = await serveCapped(await callerAgent(), { requestsPerSecond: 2 });
  const [user, other] = [await server.user("a"), await server.user("b")];
  const stream = await user.listen("ws");
  const answers = await times(40, () => user.call("GET", "/sessions"));
  const refused = answers.filter((answer) => refusalOf(answer) === "429 RateLimited");
  expect(refused.length).toBeGreaterThan(20);
  expect(refused.length).toBeLessThan(32);
  expect(refused[0].headers.get("retry-after")).toBe("1");
  await times(10, () => stream.send({ text: "hi" }));
  await stream.heard("INPUT_REJECTED", ({ code }) => code === "RateLimited");

  expect((await other.call("GET", "/sessions")).status).toBe(200);
  const operators = await times(40, () => server.operator.call("GET", "/sessions"));
  expect(operators.filter(({ status }) => status !== 200)).toEqual([]);
  await until(async () => (await user.call("GET", "/sessions")).status === 200);
});
