import { describe, expect, it } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { serve } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { conversation, messagesOf, request, until } from "../support/wire.js";
import { ECHO, holding, start } from "./fixtures.js";

const apiOf = (server) => (method, path, body?) => request(server.url + path, method, body);
const idsOf = ({ body }) => body.map(({ id }) => id);

describe("sessions", () => {
  it("are created with a main branch, once, and outlive a restart", async () => {
    const server = await serve();
    const api = apiOf(server);
    const created = await api("POST", "/sessions", { sessionId: "s", metadata: { a: 1 } });
    const time = expect.stringMatching(/^\d{4}-.*Z$/);
    expect(created).toMatchObject({
      status: 201,
      body: { id: "s", metadata: { a: 1 }, createdAt: time, lastActivity: time },
    });
    expect((await api("POST", "/sessions", { sessionId: "s" })).status).toBe(400);
    expect(await api("POST", "/sessions")).toMatchObject({ status: 201, body: { metadata: {} } });

    await server.restart();
    expect((await api("GET", "/sessions/s")).body).toEqual(created.body);
    const main = { id: "main", sessionId: "s", messageCount: 0, siblingIndex: 0, totalSiblings: 1 };
    expect((await api("GET", "/sessions/s/branches")).body).toMatchObject([main]);
    expect((await api("GET", "/sessions/s/branches/main/events")).body).toEqual([]);
  });

  it("merge metadata shallowly, with null deleting a key, and lose no concurrent change", async () => {
    const api = apiOf(await serve());
    await api("POST", "/sessions", { sessionId: "s", metadata: { a: { x: 1 }, b: 2 } });
    const changes = [{ a: { y: 1 } }, { b: null }, { c: 3 }, JSON.parse('{"__proto__":{"d":4}}')];
    await Promise.all(changes.map((metadata) => api("PATCH", "/sessions/s", { metadata })));
    const { metadata } = (await api("GET", "/sessions/s")).body;
    expect(Object.entries(metadata).sort()).toEqual([
      ["__proto__", { d: 4 }],
      ["a", { y: 1 }],
      ["c", 3],
    ]);
  });

  it("are found by every key as strings, latest activity first, in pages", async () => {
    const { server, open } = await start(ECHO);
    const api = apiOf(server);
    const teams = { a: 1, b: "1", c: 2 };
    for (const [sessionId, team] of Object.entries(teams)) {
      await api("POST", "/sessions", { sessionId, metadata: { team, name: sessionId } });
    }
    await open("a").turn();
    const search = async (query) => idsOf(await api("POST", "/sessions/search", query));
    expect(await search({ metadata: { team: "1" } })).toEqual(["a", "b"]);
    expect(await search({ metadata: { team: 1, name: "b" } })).toEqual(["b"]);
    expect(await search({ metadata: { team: "%" } })).toEqual([]);
    expect(await search({ offset: 1, limit: 1 })).toEqual(["c"]);
    const oldest = await api("GET", "/sessions?sortBy=createdAt&sortDirection=asc&limit=2");
    expect(idsOf(oldest)).toEqual(["a", "b"]);
  });

  it("are all listed after the last of each page, while pages are deleted", async () => {
    const { server } = await start(ECHO);
    const client = new AgentClient(server.url);
    const ids = ["a", "b,c", "d e", "f&g", "h"];
    for (const sessionId of ids) await client.createSession({ sessionId, metadata: { team: 1 } });
    const [first] = await client.listSessions({ sortBy: "createdAt", sortDirection: "asc" });
    const rest = await client.listSessions({
      sortBy: "createdAt",
      sortDirection: "asc",
      after: first,
    });
    expect(rest.map(({ id }) => id)).toEqual(ids.slice(1));

    const seen = [];
    const pageAfter = (after) => client.searchSessions({ metadata: { team: 1 }, limit: 2, after });
    for (let page = await pageAfter(); page.length > 0; page = await pageAfter(page.at(-1))) {
      for (const { id } of page) await client.deleteSession(id);
      seen.push(...page.map(({ id }) => id));
    }
    expect(seen).toEqual(ids.toReversed());
  });

  it.each([
    ["a", "must be the time and id of a session"],
    ["yesterday,a", "must be an ISO 8601 time"],
  ])("are not listed after %s", async (after, reason) => {
    const { server } = await start(ECHO);
    const { status, body } = await apiOf(server)("GET", `/sessions?after=${after}`);
    expect([status, body.title]).toEqual([400, expect.stringContaining(reason)]);
  });

  it("are created by an input or a connection, and not by a read or a Stop", async () => {
    const { server, open } = await start(ECHO);
    await Promise.all([open("sent").turn(), open("sent").turn(), open("sent").listen("ws")]);
    await open("sse").listen("sse");
    await open("ws").listen("ws");
    expect((await request(open("read").url("state"))).status).toBe(404);
    expect((await open("stopped").stop()).status).toBe(404);
    expect(idsOf(await apiOf(server)("GET", "/sessions")).sort()).toEqual(["sent", "sse", "ws"]);
  });

  it.each(["a/b?c#d", "100%25 é😀", "search", "__proto__"])("may have the id %s", async (id) => {
    const { server, open } = await start(ECHO);
    for (const transport of ["sse", "ws"]) {
      const stream = await open(id).listen(transport);
      expect((await stream.heardEnd(await open(id).send("hi"))).sessionId).toBe(id);
    }
    expect((await apiOf(server)("GET", `/sessions/${encodeURIComponent(id)}`)).body.id).toBe(id);
  });
});

describe("deleting a session in mid-turn", () => {
  it("cuts its calls, ends its streams, drops its queue, and frees its id", async () => {
    const service = await upstream();
    const { server, chat } = await start(holding(service), service.allowed);
    const streams = [await chat.listen("sse"), await chat.listen("ws")];
    await chat.send({ text: "hold", inputId: "1" });
    await chat.send("hold");
    const held = await service.received("/hold");

    expect((await apiOf(server)("DELETE", "/sessions/s")).status).toBe(204);
    await until(() => held.wasCut && streams.every((stream) => stream.isClosed));
    expect((await apiOf(server)("GET", "/sessions/s")).status).toBe(404);
    expect((await apiOf(server)("DELETE", "/sessions/s")).status).toBe(404);
    expect((await request(chat.url("events/live?after=3"))).status).toBe(404);

    await chat.turn({ text: "anew", inputId: "1" });
    expect(messagesOf(await chat.history()).map(({ text }) => text)).toEqual(["anew", "anew"]);
    expect(service.requests).toHaveLength(1);
  });

  it("answers every request that races with it, and leaves no error", async () => {
    const { server, chat } = await start(ECHO);
    for (let round = 0; round < 10; round++) {
      await chat.send("hi");
      const answers = await Promise.all([
        apiOf(server)("DELETE", "/sessions/s"),
        chat.post("inputs", { text: "racing" }),
        apiOf(server)("DELETE", "/sessions/s"),
        request(chat.url("runs")),
      ]);
      for (const { status } of answers) expect([200, 202, 204, 404, 503]).toContain(status);
    }
    await chat.turn();
    expect(server.logs).toEqual([]);
  });
});

describe("history", () => {
  it("is numbered from 1, carries its scope, and is read by range", async () => {
    const { server, chat } = await start(ECHO);
    await chat.turn();
    await chat.turn();
    const all = await chat.history();
    expect(all).toMatchObject(
      all.map((_, index) => ({ sequenceNumber: index + 1, sessionId: "s", branchId: "main" })),
    );
    expect(new Set(all.map(({ eventId }) => eventId)).size).toBe(all.length);
    expect((await apiOf(server)("GET", "/sessions/s/branches/main")).body.messageCount).toBe(4);

    const ranges = {
      "after=5": all.slice(5),
      "before=4": all.slice(0, 3),
      "limit=2": all.slice(0, 2),
      "after=2&before=6": all.slice(2, 5),
      "after=2&limit=2": all.slice(2, 4),
      "before=10&limit=2": all.slice(7, 9),
      "before=9999&limit=2": all.slice(-2),
    };
    for (const [query, events] of Object.entries(ranges)) {
      expect(await chat.history(`?${query}`), query).toEqual(events);
    }
    for (const query of ["after=9999", "before=0", "limit=0", "after=6&before=3"]) {
      expect(await chat.history(`?${query}`), query).toEqual([]);
    }
  });
});

it("lists the agents, and names them when asked for another", async () => {
  const { server } = await start(ECHO, { version: "1.2.3" });
  const api = apiOf(server);
  expect((await api("GET", "/agents")).body).toMatchObject([{ id: "agent", version: "1.2.3" }]);
  expect((await api("GET", "/agents/agent")).body).toMatchObject({ name: "agent" });
  const { status, body } = await conversation(server, { agentId: "x" }).post("inputs", {
    text: "a",
  });
  expect([status, body.title]).toEqual([404, expect.stringMatching(/no agent "x".*: agent/)]);
  expect((await api("GET", "/sessions")).body).toEqual([]);
});
