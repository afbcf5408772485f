import { expect, it, onTestFinished } from "vitest";
import {
  custom,
  deferred,
  messageCompleted,
  messageStarted,
  question,
  record,
  runCompleted,
  runStarted,
  SCOPE,
  stateDelta,
  textDelta,
  textsOf,
  turn,
} from "./fixtures.js";
import { problem, scriptedServer } from "./scripted-server.js";

async function setUp() {
  const server = await scriptedServer();
  const client = server.client();
  const chat = client.chat.session(SCOPE);
  onTestFinished(() => chat.dispose());
  return { server, client, chat };
}

it("misses nothing, and repeats nothing, that happens while it loads", async () => {
  const { server, chat } = await setUp();
  server.append(messageStarted("m"), textDelta("m", "a"), stateDelta("add", "/list", []));
  server.intercept = ({ path }) => {
    if (!path.endsWith("/state")) return;
    server.append(textDelta("m", "b"), stateDelta("add", "/list/-", 1));
    server.state = { state: { list: [1] }, sequenceNumber: server.log.length };
    server.append(textDelta("m", "c"), stateDelta("add", "/list/-", 2));
  };
  const conversation = await chat.watch();
  await expect.poll(() => textsOf(conversation)).toEqual(["abc"]);
  expect(conversation.state).toEqual({ list: [1, 2] });
});

it("loads whole turns from the end, and earlier ones on request", async () => {
  const { server, chat } = await setUp();
  server.append(...["1", "2", "3", "4", "5"].flatMap(turn));
  const conversation = await chat.watch({ limit: 30 });
  expect(textsOf(conversation)).toEqual(["ask 4", "reply 4", "ask 5", "reply 5"]);

  const last = conversation.messages.at(-1);
  await Promise.all([conversation.loadEarlier(), conversation.loadEarlier()]);
  expect([conversation.messages.length, conversation.hasEarlier]).toEqual([8, true]);
  await conversation.loadEarlier();
  expect([conversation.messages.length, conversation.hasEarlier]).toEqual([10, false]);
  expect(conversation.messages.at(-1)).toBe(last);
});

it("loads all of an open turn, however small the limit", async () => {
  const { server, chat } = await setUp();
  server.append(...turn("1"), runStarted("2"), question("q"), messageStarted("m"));
  server.append(runStarted("queued"), runCompleted("queued", { cancelled: true }));
  server.append(...[..."abcdefgh"].map((letter) => textDelta("m", letter)));
  const conversation = await chat.watch({ limit: 3 });

  expect(conversation).toMatchObject({ activeRunId: "2", requests: [{ permissionId: "q" }] });
  await conversation.loadEarlier();
  server.append(textDelta("m", "!"));
  await expect.poll(() => textsOf(conversation)).toEqual(["ask 1", "reply 1", "abcdefgh!"]);
});

it("names a run that it found in history when that run is stopped", async () => {
  const { server, chat } = await setUp();
  server.append(runStarted("1"));
  await chat.watch();
  await chat.cancelActiveTurn();
  expect(server.inputs).toMatchObject([{ type: "INTERRUPTION_REQUEST", runtimeRunId: "1" }]);
});

it("completes a message that began before the page it ends in", async () => {
  const { server, chat } = await setUp();
  server.append(messageStarted("m"), textDelta("m", "Wel"), ...turn("1"));
  server.append(textDelta("m", "come"), messageCompleted("m"));
  const conversation = await chat.watch({ limit: 15 });
  await conversation.loadEarlier();
  expect(conversation.messages[0]).toMatchObject({ text: "Welcome", status: "complete" });
});

it("fetches the state again when a patch does not apply, and the turn still ends", async () => {
  const { server, chat } = await setUp();
  const conversation = await chat.watch();
  const states = [];
  conversation.subscribe(() => states.push(conversation.state));
  const slowAnswer = deferred();
  const answers = [problem(503, "Later."), slowAnswer.promise];
  server.intercept = () => answers.shift();
  server.append(runStarted("1"), stateDelta("add", "/list/-", 1));
  server.append(stateDelta("add", "/list/-", 2), runCompleted("1"));
  await expect.poll(() => conversation).toMatchObject({ sequenceNumber: 4, status: "idle" });

  slowAnswer.resolve({ status: 200, body: { state: { list: [1] }, sequenceNumber: 2 } });
  await expect.poll(() => states.at(-1)).toEqual({ list: [1, 2] });
});

it("shows the restored log and its state after a reset", async () => {
  const { server, chat } = await setUp();
  server.append(...turn("1"), ...turn("2"));
  server.state = { state: { count: 2 }, sequenceNumber: 26 };
  const conversation = await chat.watch();
  Object.assign(server, { log: turn("3"), state: { state: { count: 0 }, sequenceNumber: 13 } });
  server.stream.drop();

  await expect.poll(() => conversation.state).toEqual({ count: 0 });
  expect(textsOf(conversation)).toEqual(["ask 3", "reply 3"]);
});

it("shares one stream per scope, which closes with the last to use it", async () => {
  const { server, client, chat } = await setUp();
  const heard = record(client);
  const [first, second] = await Promise.all([chat.watch(), chat.watch()]);
  await chat.subscribeLive();
  first.close();
  await chat.disconnectLive();
  server.append(custom(1));

  await expect.poll(() => second.sequenceNumber).toBe(1);
  expect(first).toMatchObject({ connection: "disconnected", sequenceNumber: 0 });
  expect([heard.events.length, server.streams.length]).toEqual([1, 1]);
  second.close();
  await expect.poll(() => server.stream.isClosed).toBe(true);
});

it("replays to handlers on a shared stream, without doubling the conversation", async () => {
  const { server, client, chat } = await setUp();
  server.append(...turn("1"));
  const conversation = await chat.watch();
  const heard = record(client);
  await chat.subscribeLive({ after: 0 });
  await expect.poll(() => heard.events).toHaveLength(13);
  expect(textsOf(conversation)).toEqual(["ask 1", "reply 1"]);
});

it("leaves no stream open when loading fails or is aborted", async () => {
  const { server, chat } = await setUp();
  server.intercept = ({ path }) => (path.endsWith("/state") ? problem(500, "Broken.") : undefined);
  await expect(chat.watch()).rejects.toThrow("Broken.");

  const controller = new AbortController();
  server.intercept = ({ path }) => (path.endsWith("/state") ? controller.abort() : undefined);
  await expect(chat.watch({ signal: controller.signal })).rejects.toThrow("aborted");
  await expect.poll(() => server.streams.map((stream) => stream.isClosed)).toEqual([true, true]);
});
