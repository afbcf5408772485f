import { afterEach, describe, expect, it, vi } from "vitest";
import { SseTransport, WebSocketTransport } from "../../src/client/index.js";
import {
  custom,
  deferred,
  question,
  record,
  requestEnded,
  runCompleted,
  SCOPE,
} from "./fixtures.js";
import { problem, scriptedServer } from "./scripted-server.js";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

describe.each(["sse", "websocket"])("over %s", (transport) => {
  async function connect(config?) {
    const server = await scriptedServer(transport);
    const client = server.client(config);
    const heard = record(client);
    await client.start(SCOPE);
    const payloads = () => heard.events.map((event) => event.payload ?? event.type);
    return { server, client, heard, payloads };
  }

  it("resumes after a drop with its cursor and generation, and shows no error", async () => {
    const { server, heard, payloads } = await connect();
    server.append(custom(1));
    await expect.poll(payloads).toEqual([1]);
    server.stream.drop();
    server.append(custom(2));

    await expect.poll(payloads).toEqual([1, 2]);
    expect(server.stream).toMatchObject({
      via: transport,
      query: { after: "1", generation: "g1" },
    });
    expect(heard.statuses).toEqual(["connecting", "connected", "reconnecting", "connected"]);
    expect(heard.errors).toEqual([]);
  });

  it("drops duplicates, and fetches what a gap left out", async () => {
    const { server, payloads } = await connect();
    server.append(custom(1));
    server.log.push(custom(2), custom(3), custom(4));
    server.stream.send({ first: 1, events: [custom(1), custom(2)] });
    server.stream.send({ first: 4, events: [custom(4)] });
    await expect.poll(payloads).toEqual([1, 2, 3, 4]);
  });

  it("announces a reset before the whole new log", async () => {
    const { server, payloads } = await connect();
    server.append(custom(1), custom(2));
    await expect.poll(payloads).toEqual([1, 2]);
    server.log = [custom("new")];
    server.stream.drop();
    await expect.poll(payloads).toEqual([1, 2, "STREAM_RESET", "new"]);
  });

  it("replaces a link that has gone silent, but not one with heartbeats", async () => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    const { server, client, heard } = await connect();
    for (let beat = 1; beat <= 4; beat++) {
      vi.advanceTimersByTime(15_000);
      server.append(custom(beat));
      await new Promise((resolve) => client.on("note", resolve));
    }
    expect(heard.statuses).toEqual(["connecting", "connected"]);

    vi.advanceTimersByTime(30_000);
    vi.useRealTimers();
    await expect.poll(() => server.streams.length).toBe(2);
  });

  it("rejects start with the server's words, and can start again", async () => {
    const server = await scriptedServer(transport);
    const client = server.client();
    server.intercept = () => problem(404, 'There is no agent "a".');
    await expect(client.start(SCOPE)).rejects.toThrow('There is no agent "a".');

    server.intercept = () => undefined;
    await client.start(SCOPE);
    await expect(client.start(SCOPE)).rejects.toMatchObject({ code: "ALREADY_CONNECTED" });
    expect(client.connected).toBe(true);
  });

  it.each([429, 500, 503])("keeps trying to reconnect through a %i", async (status) => {
    const { server, heard } = await connect();
    const refusals = [1, 2].map(() => problem(status, "Later."));
    server.intercept = () => refusals.pop();
    server.stream.drop();
    await expect.poll(() => server.streams.length).toBe(2);
    expect(heard.errors).toEqual([]);
  });

  it("reports a refused reconnect, and stops", async () => {
    const { server, client, heard } = await connect();
    server.intercept = () => problem(403, "No longer yours.");
    server.stream.drop();
    await expect.poll(() => heard.errors).toMatchObject([{ message: "No longer yours." }]);
    expect(client.status).toBe("disconnected");
  });

  it("connects with a fresh token when the first has expired", async () => {
    const server = await scriptedServer(transport);
    const tokens = ["old"];
    const credentials = ({ headers }) => headers.authorization ?? headers["sec-websocket-protocol"];
    server.intercept = (request) =>
      credentials(request).endsWith("old") ? problem(401, "Expired.") : undefined;
    await server.client({ token: () => tokens.pop() ?? "new" }).start(SCOPE);
    expect(credentials(server.stream)).toMatch(
      transport === "sse" ? /^Bearer new$/ : /^dormer, ?bearer\.new$/,
    );
  });

  it("delivers nothing after a handler has stopped it", async () => {
    const { server, client, payloads } = await connect();
    client.on("note", () => client.abort());
    server.append(custom(1), custom(2));
    await expect.poll(() => server.stream.isClosed).toBe(true);
    expect(payloads()).toEqual([1]);
  });

  it("closes on its signal, before or after it has opened", async () => {
    const server = await scriptedServer(transport);
    const client = server.client();
    const [early, late] = [new AbortController(), new AbortController()];
    const starting = client.start({ ...SCOPE, signal: early.signal });
    early.abort();
    await expect(starting).rejects.toMatchObject({ code: "ABORTED" });

    await client.start({ ...SCOPE, signal: late.signal });
    late.abort();
    await expect.poll(() => server.stream.isClosed).toBe(true);
  });

  it("shows an open question once, and never one that has ended", async () => {
    const { server, client, heard, payloads } = await connect();
    const dialog = deferred();
    server.intercept = () => ({ status: 200, body: { runtimeRunId: "r", status: "active" } });
    client.on("PERMISSION_REQUEST", () => dialog.promise);
    server.append(requestEnded("ended before"));
    server.stream.send({ notices: ["open", "ended before", "ended in the queue"].map(question) });
    server.append(requestEnded("ended in the queue"));
    server.stream.send({ notices: [question("open")] });
    server.append(custom("last"));
    // Waiting for a run is not held up by the dialog, so it shows when all has arrived.
    server.append(runCompleted("r"));
    await client.chat.session(SCOPE).waitForRun("r");
    dialog.resolve();

    await expect.poll(payloads).toContain("last");
    expect(heard.events.flatMap((event) => event.permissionId ?? [])).toEqual(["open"]);
  });

  it("resumes a chat from the history it read, and later from what it heard", async () => {
    const server = await scriptedServer(transport);
    const client = server.client();
    const chat = client.chat.session(SCOPE);
    const payloads = [];
    client.on("note", (event) => payloads.push(event.payload));
    server.append(custom(1));
    await chat.getBranchEvents();
    server.append(custom(2));
    await chat.subscribeLive();
    await chat.disconnectLive();
    server.append(custom(3));
    await chat.subscribeLive();
    await expect.poll(() => payloads).toEqual([2, 3]);
  });

  it("works through the transport class alone", async () => {
    const server = await scriptedServer();
    const direct = new (transport === "sse" ? SseTransport : WebSocketTransport)(server.url);
    const calls = [];
    direct.onEvent((event) => calls.push(event.payload));
    direct.onClose(() => calls.push("closed"));
    server.onInput = (input) => server.append(custom(input.text));
    await direct.connect(SCOPE);
    await direct.submitInput({ type: "USER_TEXT_INPUT", text: "hi" });
    await expect.poll(() => calls).toEqual(["hi"]);
    direct.disconnect();
    expect([calls, server.inputs[0].via]).toEqual([["hi", "closed"], transport]);
  });
});

describe("the choice of transport", () => {
  it.each([
    ["sse", "in Node", false, {}, true],
    ["websocket", "in a browser", true, {}, true],
    ["sse", "in a browser with headers", true, { headers: { "X-App": "demo" } }, true],
    ["sse", "in a browser whose sockets are blocked", true, {}, false],
  ])("is %s %s", async (via, _where, inBrowser, config, allowsSockets) => {
    const server = Object.assign(await scriptedServer(), { allowsSockets });
    if (inBrowser) vi.stubGlobal("location", new URL(server.url));
    await server.client(config).start(SCOPE);
    expect(server.stream.via).toBe(via);
  });

  it("is never changed when it was asked for", async () => {
    const server = Object.assign(await scriptedServer("websocket"), { allowsSockets: false });
    await expect(server.client().start(SCOPE)).rejects.toMatchObject({ code: "WEBSOCKET_ERROR" });
  });
});
