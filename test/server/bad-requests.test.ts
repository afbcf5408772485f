import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { json } from "node:stream/consumers";
import { describe, expect, it } from "vitest";
import { MAX_BODY_BYTES } from "../../src/http/body.js";
import { messagesOf, conversation, ofType, request, until } from "../support/wire.js";
import { ECHO, start } from "./fixtures.js";

const B = "/sessions/s/branches/main";
const R = `/agents/agent${B}`;
const nested = (depth) => `{"type":"ping","payload":${"[".repeat(depth)}${"]".repeat(depth)}}`;

/** `fetch` will not send a `Host` or an `Upgrade` of the caller's choosing. */
async function rawRequest(url, options, body?) {
  const [response] = await once(
    httpRequest(url, { ...options, agent: false }).end(body),
    "response",
  );
  return { status: response.statusCode, body: await json(response) };
}

const BAD_BODIES = [
  ['{"text":', 400, /not JSON/],
  ["null", 400, /needs \{ text \}/],
  ["[]", 400, /needs \{ text \}/],
  ["{}", 400, /text/],
  ['{"text":""}', 400, /text: must not be empty/],
  ['{"text":7}', 400, /text: .*string/],
  ['{"text":"a","inputId":7}', 400, /inputId/],
  ['{"text":"a","runConfig":"fast"}', 400, /runConfig/],
  ['{"type":7}', 400, /type/],
  ['{"type":"TEXT_DELTA","text":"forged"}', 400, /belong to the protocol/],
  ['{"type":"__close"}', 400, /starts with a letter/],
  ['{"type":"user_message","payload":{}}', 400, /needs the payload/],
  ['{"type":"review","payload":{"approved":true}}', 403, /Only the server/],
  ['{"type":"schedule"}', 403, /Only the server/],
  ['{"type":"USER_MESSAGES_INPUT","messages":[]}', 400, /messages/],
  ['{"type":"USER_MESSAGES_INPUT","messages":[{"role":"system","content":"a"}]}', 403, /role/],
  [nested(100_000), 400, /nested/],
];

describe("a 4xx names the cause, changes nothing, and the server keeps serving", () => {
  async function expectRefusals(cases) {
    const { server, chat } = await start(ECHO);
    const { events } = await chat.turn();
    for (const [method, path, body, status, cause] of cases) {
      const answer = await request(server.url + path, method, body);
      expect.soft(answer, `${method} ${path} ${String(body).slice(0, 80)}`).toMatchObject({
        status,
        body: { status, title: expect.stringMatching(cause), errors: expect.any(Object) },
      });
    }
    expect(await chat.history()).toEqual(events);
    expect((await request(`${server.url}/sessions`)).body).toHaveLength(1);
    await chat.turn();
    expect(server.logs).toEqual([]);
  }

  it("for a bad input", () =>
    expectRefusals(BAD_BODIES.map((refusal) => ["POST", `${R}/inputs`, ...refusal])));

  it("for a bad body on another route", () =>
    expectRefusals([
      ["POST", "/sessions", { sessionId: 7 }, 400, /sessionId/],
      ["POST", "/sessions", { sessionId: "" }, 400, /sessionId/],
      ["POST", "/sessions", { sessionId: ".." }, 400, /sessionId/],
      ["POST", "/sessions", { sessionId: "a\nb" }, 400, /sessionId/],
      ["POST", "/sessions", { metadata: [] }, 400, /metadata/],
      ["POST", "/sessions", { metadata: { a: "x".repeat(100_000) } }, 400, /metadata/],
      ["PATCH", "/sessions/s", {}, 400, /metadata/],
      ["PATCH", "/sessions/s", { metadata: { a: "x".repeat(100_000) } }, 400, /metadata/],
      ["POST", "/sessions/search", { limit: -1 }, 400, /limit/],
      ["POST", `${R}/interrupt`, { source: "Moon" }, 400, /source/],
      [
        "POST",
        `${R}/responses`,
        { type: "PERMISSION_RESPONSE", permissionId: "p" },
        400,
        /approved/,
      ],
      ["POST", `${R}/responses`, { text: "hi" }, 400, /type/],
      ["POST", "/requests/r/decision", { approved: "yes" }, 400, /approved/],
    ]));

  it("for a bad path or query", () =>
    expectRefusals([
      ["GET", "/nothing", undefined, 404, /no route GET \/nothing/],
      ["PUT", "/sessions/s", {}, 404, /no route PUT/],
      ["GET", "/sessions/none", undefined, 404, /"none"/],
      ["GET", "/sessions/s/branches/none/events", undefined, 404, /"none"/],
      ["POST", "/agents/agent/sessions/new/branches/none/inputs", { text: "a" }, 404, /"new"/],
      ["GET", `/agents/none${B}/events/live`, undefined, 404, /no agent "none"/],
      ["GET", `/sessions/${"x".repeat(300)}`, undefined, 400, /sessionId/],
      ["GET", "/sessions/%00", undefined, 400, /sessionId/],
      ["GET", "/sessions?limit=many", undefined, 400, /limit/],
      ["GET", `${B}/events?after=-1`, undefined, 400, /after/],
      ["GET", `${B}/events?after=${"9".repeat(30)}`, undefined, 400, /after/],
      ["GET", `${R}/events/live?after=1.5`, undefined, 400, /after/],
      ["GET", `${R}/ws`, undefined, 400, /WebSocket/],
    ]));

  it("for a body that is too large, with or without a length", async () => {
    const { chat } = await start(ECHO);
    const body = JSON.stringify({ text: "x".repeat(MAX_BODY_BYTES) });
    for (const sent of [body, new Blob([body]).stream()]) {
      const response = await fetch(chat.url("inputs"), {
        method: "POST",
        body: sent,
        duplex: "half",
      });
      expect([response.status, (await response.json()).code]).toEqual([413, "BodyTooLarge"]);
    }
    expect((await chat.turn()).events[0].sequenceNumber).toBe(1);
  });
});

it("takes nothing from a request that is cut off in its body", async () => {
  const { server, chat } = await start(ECHO);
  const headers = { "content-length": 100, expect: "100-continue" };
  const cut = httpRequest(chat.url("inputs"), { method: "POST", headers }).on("error", () => {});
  await once(cut, "continue");
  cut.write('{"text":"cut"}', () => cut.destroy());
  await until(() => cut.destroyed);
  await chat.turn();
  expect(await chat.get("runs")).toHaveLength(1);
  expect(server.logs).toEqual([]);
});

it("serves a request that offers an upgrade to HTTP/2, as Java's client does", async () => {
  const { chat } = await start(ECHO);
  const headers = { connection: "Upgrade, HTTP2-Settings", upgrade: "h2c", "http2-settings": "" };
  const answer = await rawRequest(chat.url("inputs"), { method: "POST", headers }, '{"text":"hi"}');
  expect(answer).toMatchObject({ status: 202 });
});

it("answers HEAD as it does GET, for probes", async () => {
  const { server } = await start(ECHO);
  expect(await request(`${server.url}/health`, "HEAD")).toMatchObject({ status: 200, body: "" });
  expect(server.logs).toEqual([]);
});

describe("a WebSocket", () => {
  it("is told of each bad frame, and stays open", async () => {
    const { server, chat } = await start(ECHO);
    const socket = await chat.listen("ws");
    for (const [index, [frame, status, cause]] of BAD_BODIES.entries()) {
      socket.send(frame);
      const notice = await until(() => ofType(socket.frames, "INPUT_REJECTED")[index]);
      expect.soft(notice).toMatchObject({ status, message: expect.stringMatching(cause) });
    }
    socket.send({ type: "USER_TEXT_INPUT", text: "fine" });
    await socket.heard("BRANCH_RUN_COMPLETED");
    expect(server.logs).toEqual([]);
  });

  it("takes a frame of megabytes before the small one that follows it", async () => {
    const { chat } = await start(ECHO);
    const socket = await chat.listen("ws");
    for (const text of ["x".repeat(2 ** 21), "small"])
      socket.send({ type: "USER_TEXT_INPUT", text });
    await until(() => ofType(socket.frames, "BRANCH_RUN_COMPLETED").length === 2);
    const sent = messagesOf(await chat.history()).filter(({ role }) => role === "user");
    expect(sent.map(({ text }) => text.length)).toEqual([2 ** 21, 5]);
  });

  it("is closed for a frame that is too large", async () => {
    const { chat } = await start(ECHO);
    const socket = await chat.listen("ws");
    socket.send({ type: "USER_TEXT_INPUT", text: "x".repeat(MAX_BODY_BYTES) });
    expect(await until(() => socket.closeCode)).toBe(1009);
    await chat.turn();
  });

  it("is refused for an unknown agent or a bad cursor", async () => {
    const { server, chat } = await start(ECHO);
    await expect(conversation(server, { agentId: "none" }).listen("ws")).rejects.toThrow(/404/);
    await expect(chat.listen("ws", "?after=x")).rejects.toThrow(/400/);
  });
});

describe("the dev server", () => {
  it("answers only under a loopback name", async () => {
    const { server, chat } = await start(ECHO);
    const statusAs = async (host) =>
      (await rawRequest(`${server.url}/health`, { headers: { host } })).status;
    for (const host of ["localhost:1", "127.0.0.1", "[::1]:1"])
      expect(await statusAs(host)).toBe(200);
    for (const host of ["other.example", "localhost.example", "127.0.0.1.example:1"]) {
      expect(await statusAs(host), host).toBe(403);
      await expect(chat.listen("ws", "", { host })).rejects.toThrow(/403/);
    }
  });

  it("refuses other sites' pages, and does nothing for them", async () => {
    const { server, chat } = await start(ECHO);
    for (const origin of ["https://other.example", "http://localhost.example", "null"]) {
      const answer = await request(chat.url("inputs"), "POST", { text: "hi" }, { origin });
      expect([answer.status, answer.headers.has("access-control-allow-origin")]).toEqual([
        403,
        false,
      ]);
      await expect(chat.listen("ws", "", { origin })).rejects.toThrow(/403/);
    }
    expect((await request(`${server.url}/sessions`)).body).toEqual([]);
  });

  it("creates no session for an image on another site, which sends no Origin", async () => {
    const { server, chat } = await start(ECHO);
    const headers = { "sec-fetch-site": "cross-site", "sec-fetch-dest": "image" };
    expect((await rawRequest(chat.url("ws"), { headers })).status).toBe(403);
    for (const allowed of [
      { referer: "http://localhost:5173/" },
      { "sec-fetch-dest": "document" },
    ]) {
      const answer = await rawRequest(`${server.url}/sessions`, {
        headers: { ...headers, ...allowed },
      });
      expect(answer).toEqual({ status: 200, body: [] });
    }
  });

  it("lets pages on any loopback port preflight, and read answers, errors and streams", async () => {
    const { server, chat } = await start(ECHO);
    const origin = "http://localhost:5173";
    const preflight = await request(`${server.url}/sessions/s`, "OPTIONS", undefined, {
      origin,
      "access-control-request-method": "PATCH",
      "access-control-request-headers": "authorization,content-type",
    });
    expect(Object.fromEntries(preflight.headers)).toMatchObject({
      "access-control-allow-methods": expect.stringContaining("PATCH"),
      "access-control-allow-headers": "authorization,content-type",
    });
    const answers = [preflight, await chat.listen("sse", "", { origin })];
    for (const path of ["/sessions", "/nothing", `${B}/events`]) {
      answers.push(await request(server.url + path, "GET", undefined, { origin }));
    }
    for (const { headers } of answers)
      expect(headers.get("access-control-allow-origin")).toBe(origin);
  });
});
