/** What a client meets behind a load balancer, while one node takes over from another. */
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { custom, question, record, runStarted, SCOPE, textsOf, turn } from "./fixtures.js";
import { problem, scriptedServer } from "./scripted-server.js";

const UNAVAILABLE = problem(503, "This branch is moving to another node.", "Unavailable");
const REFUSALS = [UNAVAILABLE, { status: 502, text: "<h1>Bad gateway</h1>" }, { status: 504 }];

afterEach(() => vi.useRealTimers());

/** Refuses what `isAffected` picks, and all inputs, counting the refusals for each session. */
function outage(server, isAffected = (_request) => true) {
  vi.useFakeTimers({ toFake: ["Date"] });
  const counts = new Map();
  const refuse = ({ path }) => {
    const sessionId = path.match(/sessions\/([^/]+)/)[1];
    counts.set(sessionId, (counts.get(sessionId) ?? 0) + 1);
    return REFUSALS[counts.get(sessionId) % REFUSALS.length];
  };
  server.intercept = (request) => (isAffected(request) ? refuse(request) : undefined);
  server.onInput = () => refuse(server.inputs.pop());
  const fewest = (sessionIds) => Math.min(...sessionIds.map((id) => counts.get(id) ?? 0));

  /** Ends it once each session has met every refusal, and is still trying ten seconds on. */
  return async (...sessionIds) => {
    await expect.poll(() => fewest(sessionIds)).toBeGreaterThanOrEqual(REFUSALS.length);
    vi.setSystemTime(Date.now() + 10_000);
    counts.clear();
    await expect.poll(() => fewest(sessionIds)).toBeGreaterThan(0);
    server.intercept = server.onInput = () => undefined;
  };
}

describe.each(["sse", "websocket"])("over %s", (transport) => {
  async function setUp(config?) {
    const server = await scriptedServer(transport);
    const client = server.client(config);
    const heard = record(client);
    const chat = (sessionId = SCOPE.sessionId) => {
      const opened = client.chat.session({ ...SCOPE, sessionId });
      onTestFinished(() => opened.dispose());
      return opened;
    };
    const payloads = () => heard.events.flatMap((event) => event.payload ?? []);
    return { server, client, heard, chat, payloads };
  }

  it("delivers each kind of input once, and in order, after ten seconds of refusals", async () => {
    const { server, heard, chat } = await setUp();
    server.append(runStarted("r"));
    const [text, answer, stop] = ["text", "answer", "stop"].map(chat);
    await Promise.all([text.watch(), answer.watch(), stop.watch()]);

    const end = outage(server);
    const sent = Promise.all([
      text.submitText("one"),
      text.sendEvent("two"),
      answer.respond(question("q"), true),
      stop.cancelActiveTurn(),
    ]);
    await end("text", "answer", "stop");
    await sent;

    const typesTo = (id) =>
      server.inputs.filter(({ path }) => path.includes(`/${id}/`)).map(({ type }) => type);
    expect(typesTo("text")).toEqual(["USER_TEXT_INPUT", "two"]);
    expect(typesTo("answer")).toEqual(["PERMISSION_RESPONSE"]);
    expect(typesTo("stop")).toEqual(["INTERRUPTION_REQUEST"]);
    expect(heard.errors).toEqual([]);
  });

  it("opens, reopens and loads after ten seconds of refusals", async () => {
    const { server, heard, chat } = await setUp();
    server.append(...turn("1"));
    const reopened = await chat("reopened").watch();

    const end = outage(server, ({ path }) => !/loaded.*(ws|live)$/.test(path));
    server.stream.end();
    server.append(...turn("2"));
    const watching = Promise.all([chat("opened").watch(), chat("loaded").watch()]);
    await end("reopened", "opened", "loaded");

    const texts = ["ask 1", "reply 1", "ask 2", "reply 2"];
    for (const conversation of [reopened, ...(await watching)]) {
      await expect.poll(() => textsOf(conversation)).toEqual(texts);
    }
    expect(heard.errors).toEqual([]);
  });

  it("gives up on a first connection after retryForMs", async () => {
    const { server, client } = await setUp({ retryForMs: 100 });
    server.intercept = () => UNAVAILABLE;
    await expect(client.start(SCOPE)).rejects.toMatchObject({ serverCode: "Unavailable" });
  });

  it("connects when every other request reaches a node that is down", async () => {
    const { server, client } = await setUp();
    server.intercept = () => (server.requests.length % 2 === 1 ? UNAVAILABLE : undefined);
    await client.start(SCOPE);
    expect(server.stream.via).toBe(transport);
  });

  it("waits out a node that closes each stream before its first frame", async () => {
    const { server, client } = await setUp();
    server.onStream = (stream) => server.streams.length <= 4 && stream.end();
    await client.start(SCOPE);
    expect(server.streams.map(({ via }) => via)).toEqual(Array(5).fill(transport));
  });

  it("resumes a stream that the server closes, even with a last word of Unavailable", async () => {
    const { server, client, heard, payloads } = await setUp();
    await client.start(SCOPE);
    server.append(custom(1));
    server.stream.send({ replies: [{ ref: 0, ...UNAVAILABLE }] });
    server.stream.end();
    server.append(custom(2));
    await expect.poll(payloads).toEqual([1, 2]);
    expect(heard.errors).toEqual([]);
  });
});

it("does not wait for a site that answers with something other than a stream", async () => {
  const server = await scriptedServer();
  server.intercept = () => ({ status: 200, text: "<h1>Some other site</h1>" });
  await expect(server.client().start(SCOPE)).rejects.toThrow("Check baseUrl");
});

it("finds out which run a Stop is for, so that it can be sent again", async () => {
  const server = await scriptedServer();
  const answers = [UNAVAILABLE, { status: 200, body: { runtimeRunId: "r" } }, UNAVAILABLE];
  server.intercept = () => answers.shift();
  await server.client().chat.session(SCOPE).cancelActiveTurn();
  expect(server.inputs).toMatchObject([{ type: "INTERRUPTION_REQUEST", runtimeRunId: "r" }]);
});

it("uploads an attachment again, and then sends its message", async () => {
  const server = await scriptedServer();
  const answers = [UNAVAILABLE, { status: 201, body: { contentId: "c" } }];
  server.intercept = () => answers.shift();
  const chat = server.client().chat.session(SCOPE);
  await chat.submitText("Look", { attachments: [new Blob(["x"])] });
  expect(server.inputs).toMatchObject([{ text: "Look", attachments: ["c"] }]);
});

describe("an input on a socket that is never answered", () => {
  const rejected = { type: "INPUT_REJECTED", status: 503, code: "Unavailable", message: "Later." };
  const goSilent = (stream) => {
    stream.isMute = true;
    vi.advanceTimersByTime(30_000);
  };

  it.each([
    ["is rejected by a notice", (stream) => stream.send({ notices: [rejected] })],
    ["meets a close", (stream) => stream.end()],
    ["meets silence", goSilent],
  ])("is sent again with its id if it %s", async (_how, fail) => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    const server = await scriptedServer("websocket");
    const client = server.client();
    const payloads = [];
    client.on("note", ({ payload }) => payloads.push(payload));
    await client.start(SCOPE);
    server.onInput = () => {
      if (server.inputs.length > 1) return undefined;
      fail(server.stream);
      server.append(custom("meanwhile"));
      return new Promise(() => {});
    };

    await client.chat.session(SCOPE).submitText("one");
    const [{ inputId }] = server.inputs;
    expect(server.inputs).toMatchObject([{ via: "websocket" }, { via: "sse", inputId }]);
    await expect.poll(() => server.streams.length).toBe(2);
    server.append(custom("after"));
    await expect.poll(() => payloads).toEqual(["meanwhile", "after"]);
  });
});
