import { once } from "node:events";
import { setImmediate as nextPass } from "node:timers/promises";
import { expect, it, onTestFinished, vi } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { Intake } from "../../src/http/intake.js";
import { ReadGate } from "../../src/http/read-gate.js";
import { systemClock } from "../../src/protocol/clock.js";
import { callerAgent, serveSecured } from "../access/support.js";
import { messagesOf, ofType, until } from "../support/wire.js";

const numbersTo = (length) => Array.from({ length }, (_, index) => index);

it("lets a flood of frames in over several passes, in order", async () => {
  const intake = new Intake();
  const admitted = [];
  for (const number of numbersTo(600)) {
    void Promise.resolve(intake.enter(number % 2 === 0)).then(() => admitted.push(number));
  }
  await Promise.resolve();
  expect(admitted).toHaveLength(256);
  await nextPass();
  expect(admitted).toHaveLength(512);
  await nextPass();
  expect(admitted).toEqual(numbersTo(600));
  await nextPass();
  expect(intake.enter(true)).toBeUndefined();
});

it("refuses the inputs that pile up, keeps the other frames, and recovers", async () => {
  let now = 0;
  const clock = vi.spyOn(systemClock, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const intake = new Intake();
  const inputs = numbersTo(1300).map(() => intake.enter(true));
  const stop = intake.enter(false);
  now += 700;
  expect(() => intake.enter(true)).toThrow("more inputs than it can handle");

  const outcomes = await Promise.allSettled(inputs);
  expect(outcomes.filter(({ reason }) => reason?.code === "Overloaded")).toHaveLength(1300 - 256);
  await stop;
  expect(intake.enter(true)).toBeUndefined();
});

it("runs a burst of inputs from many sockets, each socket's in its order", async () => {
  const server = await serveSecured({ agents: [await callerAgent()] });
  const user = await server.user("ann");
  const streams = await Promise.all(numbersTo(15).map((index) => user.listen("ws", `s${index}`)));
  const texts = numbersTo(50).map(String);
  for (const stream of streams) for (const text of texts) stream.send({ text });
  for (const { frames } of streams) {
    await until(() => ofType(frames, "BRANCH_RUN_COMPLETED").length === texts.length);
    expect(messagesOf(frames).map(({ text }) => text)).toEqual(texts);
  }
});

it("leaves a held socket's frames with the kernel until every hold is released", async () => {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => server.close());
  await once(server, "listening");
  const client = new WebSocket(`ws://127.0.0.1:${server.address().port}`);
  onTestFinished(() => client.terminate());
  const [[webSocket, { socket }]] = await Promise.all([
    once(server, "connection"),
    once(client, "open"),
  ]);
  const heard = [];
  webSocket.on("message", (data) => heard.push(Number(data)));
  const gate = new ReadGate(webSocket, socket);
  gate.hold();
  gate.hold();
  client.send("0");
  const firstFrameBytes = await until(() => socket.readableLength);

  gate.release();
  for (const number of numbersTo(20)) {
    await new Promise((resolve) => client.send(String(number + 1), resolve));
    await nextPass();
  }
  expect([heard, socket.readableLength]).toEqual([[], firstFrameBytes]);
  gate.release();
  await until(() => heard.length === 21);
  expect(heard).toEqual(numbersTo(21));
});
