import { afterEach, expect, it, vi } from "vitest";
import { AgentClient, AgentError, AgentHttpApi } from "../../src/client/index.js";
import { problem, scriptedServer } from "./scripted-server.js";

afterEach(() => vi.useRealTimers());

it("keeps an id inside its own path segment, below the base URL's prefix", async () => {
  const server = await scriptedServer();
  await new AgentHttpApi(`${server.url}/api/`).getBranchEvents("a/b?c", "é #", { after: 2 });
  expect(server.requests).toMatchObject([
    { path: "/api/sessions/a%2Fb%3Fc/branches/%C3%A9%20%23/events", query: { after: "2" } },
  ]);
});

it.each(["..", ".", "", undefined])("refuses the id %j before asking", async (id) => {
  const server = await scriptedServer();
  await expect(server.client().deleteSession(id)).rejects.toThrow("Give a sessionId");
  expect(server.requests).toEqual([]);
});

it("says so when the base URL has no scheme", () => {
  expect(() => new AgentClient("localhost:5135")).toThrow('not "localhost:5135"');
});

it("throws the server's own words, with both codes", async () => {
  const server = await scriptedServer();
  server.intercept = () => problem(409, "That id is taken.", "SESSION_EXISTS");
  const error = await server
    .client()
    .createSession()
    .catch((thrown) => thrown);

  expect(error).toBeInstanceOf(AgentError);
  expect(error.toJSON()).toMatchObject({ message: "That id is taken.", code: "CONFLICT" });
  expect([error.isConflict(), error.is("SESSION_EXISTS")]).toEqual([true, true]);
  expect(error.getUserMessage()).toBe("That id is taken.");
});

it.each([
  [{ status: 502, text: "<h1>Bad gateway</h1>" }, "HTTP_ERROR"],
  [{ status: 200, text: "<h1>Some other site</h1>" }, "INVALID_RESPONSE"],
  ["drop", "NETWORK_ERROR"],
])("turns the answer %j into an AgentError", async (answer, code) => {
  const server = await scriptedServer();
  server.intercept = () => answer;
  await expect(server.client().listAgents()).rejects.toMatchObject({ name: "AgentError", code });
});

it("gives null for a thing that is not there", async () => {
  const client = (await scriptedServer()).client();
  const found = [client.getSession("s"), client.getBranch("s", "b"), client.getAgent("a")];
  expect(await Promise.all(found)).toEqual([null, null, null]);
  await expect(client.listBranches("s")).rejects.toMatchObject({ code: "NOT_FOUND" });
});

it("asks for a fresh token after a 401, but only once", async () => {
  const server = await scriptedServer();
  let count = 0;
  const client = server.client({ token: async () => `t${++count}`, headers: { "X-App": "demo" } });
  server.intercept = () => problem(401, "The token has expired.");

  await expect(client.listSessions()).rejects.toThrow("The token has expired.");
  expect(server.requests.map((request) => request.headers)).toMatchObject([
    { authorization: "Bearer t1", "x-app": "demo" },
    { authorization: "Bearer t2", "x-app": "demo" },
  ]);
});

it.each([
  [new TypeError("Failed to fetch"), "NETWORK_ERROR"],
  [new Error("Signed out"), "TOKEN_ERROR"],
])("takes a token function's %s for a %s", async (thrown, code) => {
  const client = (await scriptedServer()).client({ token: () => Promise.reject(thrown) });
  await expect(client.listAgents()).rejects.toMatchObject({ code, cause: thrown });
});

it("keeps a malformed token out of the error", async () => {
  const client = (await scriptedServer()).client({ token: "se\ncret" });
  const error = await client.listAgents().catch((thrown) => thrown);
  expect(error.code).toBe("VALIDATION_ERROR");
  expect(`${error.message} ${error.cause}`).not.toContain("cret");
});

it("gives up on a request that is never answered", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const server = await scriptedServer();
  server.intercept = () => new Promise(() => vi.advanceTimersByTime(30_000));
  await expect(server.client().listAgents()).rejects.toMatchObject({ code: "TIMEOUT" });
});
