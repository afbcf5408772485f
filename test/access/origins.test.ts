import { expect, it } from "vitest";
import { request } from "../support/wire.js";
import { callerAgent, chatPath, handshake, refusalOf, serveSecured } from "./support.js";

const APP = "https://app.example.com";
const OTHER = "https://other.example.com";

async function start(cors) {
  const server = await serveSecured({ agents: [await callerAgent()], auth: { cors } });
  const { credential, headers } = await server.user("a");
  return {
    server,
    token: credential,
    cookie: `theme=dark; dormer_token=${credential}`,
    from: (origin) => request(`${server.url}/sessions`, "GET", undefined, { ...headers, origin }),
    connect: (sent, protocols?) => handshake(`${server.url}${chatPath()}/ws`, sent, protocols),
  };
}

it("serves pages on the listed origins and its own, and no others", async () => {
  const { server, from } = await start(["https://App.example.com:443/"]);
  for (const origin of [APP, server.url]) {
    const { status, headers } = await from(origin);
    expect([status, headers.get("access-control-allow-origin")]).toEqual([200, origin]);
  }
  for (const origin of [OTHER, `${APP}.example.net`, "http://app.example.com", "null"]) {
    const answer = await from(origin);
    expect(refusalOf(answer)).toBe("403 OriginNotAllowed");
    expect(answer.headers.has("access-control-allow-origin")).toBe(false);
  }
});

it("answers a preflight without credentials, and lets the page read a 401", async () => {
  const { server } = await start([APP]);
  const sent = { origin: APP, "access-control-request-headers": "authorization" };
  const preflight = await request(`${server.url}/sessions`, "OPTIONS", undefined, sent);
  expect(preflight.status).toBe(204);
  expect(preflight.headers.get("access-control-allow-headers")).toBe("authorization");
  const { status, headers } = await request(`${server.url}/sessions`, "GET", undefined, sent);
  expect([status, headers.get("access-control-allow-origin")]).toEqual([401, APP]);
});

it("takes a WebSocket's token as a subprotocol", async () => {
  const { token, connect } = await start([APP]);
  expect(await connect({ origin: APP }, ["dormer", `bearer.${token}`])).toBe(101);
  expect(await connect({ origin: APP }, ["dormer", "bearer.wrong"])).toBe(401);
  expect(await connect({ origin: OTHER }, ["dormer", `bearer.${token}`])).toBe(403);
});

it("takes a cookie only on a WebSocket from a listed origin or its own", async () => {
  const { server, cookie, connect } = await start([APP]);
  expect(await connect({ cookie, origin: APP })).toBe(101);
  expect(await connect({ cookie, origin: server.url })).toBe(101);
  expect(await connect({ cookie, origin: OTHER })).toBe(403);
  expect(await connect({ cookie })).toBe(401);
  const answer = await request(`${server.url}/sessions`, "GET", undefined, { cookie, origin: APP });
  expect(refusalOf(answer)).toBe("401 MissingCredentials");
});

it("with *, serves any page that has a token, but takes no cookie from it", async () => {
  const { cookie, from, connect } = await start(["*"]);
  const { status, headers } = await from(OTHER);
  expect([status, headers.has("access-control-allow-credentials")]).toEqual([200, false]);
  expect(await connect({ cookie, origin: OTHER })).toBe(401);
});

it.each(["app.example.com", `${APP}/chat`, "https://*.example.com", "null"])(
  "does not start with %j in the list",
  async (entry) => {
    await expect(serveSecured({ auth: { cors: [entry] } })).rejects.toThrow(/is not an origin/);
  },
);
