/** The cases come from the route table, so a new route is covered as soon as it is added. */
import { expect, it } from "vitest";
import { ROUTES } from "../../src/http/routes/index.js";
import { agentFolder, onMessage } from "../support/server.js";
import { permission, until } from "../support/wire.js";
import { SCORE, callerAgent, chatPath, handshake, serveSecured } from "./support.js";

const SECRET = "only-for-its-owner";
const nameOf = ({ method, path }) => `${method} ${path}`;
const fill = (path, ids) => path.replace(/:(\w+)/g, (_, name) => ids[name] ?? "unknown");

async function attempt(server, caller, { method }, path, sent = {}) {
  const body = method === "GET" ? undefined : JSON.stringify(sent);
  const response = await fetch(server.url + path, { method, body, headers: caller.headers });
  const isStream = response.headers.get("content-type") === "text/event-stream";
  if (isStream) await response.body.cancel();
  return { status: response.status, text: isStream ? "" : await response.text() };
}

it.each([
  ["no credentials", 401, ["public"], (server) => server.as(undefined)],
  ["a wrong key", 401, ["public"], (server) => server.as("dk_0_wrong")],
  ["a user's token", 403, ["public", "anyone", "user", "owner"], (server) => server.user("a")],
  ["a deploy key", 403, ["public", "anyone", "deployer"], (server) => server.key("deploy")],
])("holds every route to its access rule, for %s", async (_, refusal, allowed, signIn) => {
  const server = await serveSecured();
  const caller = await signIn(server);
  for (const route of ROUTES) {
    const { status, text } = await attempt(server, caller, route, fill(route.path, {}));
    // A public route may still refuse what it is given, such as a link that is not signed.
    const isTurnedAway = status === 401 || (status === 403 && /operator/.test(text));
    const expected = allowed.includes(route.access) ? "let in" : refusal;
    expect(isTurnedAway ? status : "let in", nameOf(route)).toBe(expected);
  }
});

it("holds a WebSocket to the same rule as its route", async () => {
  const server = await serveSecured({ agents: [await callerAgent()] });
  const callers = [server.as(undefined), await server.key("deploy"), await server.user("a")];
  const url = `${server.url}${chatPath()}/ws`;
  const statuses = await Promise.all(callers.map(({ headers }) => handshake(url, headers)));
  expect(statuses).toEqual([401, 403, 101]);
});

it("opens no route under a session to anyone but its owner and operators", () => {
  const underSession = ROUTES.filter(({ path }) => path.includes(":sessionId"));
  const wider = underSession.filter(({ access }) => access !== "owner" && access !== "operator");
  expect(wider.map(nameOf)).toEqual([]);
});

it("lets another user list, read, stream, send, approve, fork and delete nothing", async () => {
  const source = onMessage(`
    await ctx.requestReview({ role: "staff", name: "${SECRET}" });
    await ctx.requestPermission({ name: "${SECRET}" });`);
  const server = await serveSecured({ agents: [agentFolder(source)] });
  const [owner, other] = [await server.user("a"), await server.user("b")];
  const metadata = { topic: SECRET };
  await owner.call("POST", "/sessions", { sessionId: "s", metadata });
  await owner.call("POST", "/agents/agent/sessions/s/branches", { branchId: "side" });
  const { contentId } = await (await owner.upload(SECRET)).json();
  const run = (await owner.call("POST", `${chatPath()}/inputs`, { text: SECRET })).body;
  const find = async (type) => (await owner.events()).find((event) => event.type === type);
  const question = await until(() => find("PERMISSION_REQUEST"));
  const { messageId } = await find("MESSAGE_STARTED");
  await owner.call("POST", "/evals/scores", { ...SCORE, result: { diagnostics: [SECRET] } });
  const [review] = (await server.operator.call("GET", "/requests")).body;

  /** Valid for as many routes as one body can be, so that it is ownership that refuses it. */
  const body = { text: "hi", metadata, fromMessageId: messageId, responderId: "r", tools: [] };
  const bodies = [{ ...body, ...SCORE, approved: true }, permission(question, true)];
  const everything = async () => {
    const { text } = await attempt(server, server.operator, { method: "GET" }, "/users/a/export");
    return text.split("\n").slice(1);
  };
  const before = await everything();

  for (const route of ROUTES) {
    const answers = [];
    const ids = route.path.includes(":id")
      ? [contentId, run.runtimeRunId, review.requestId, "a"]
      : [""];
    for (const id of ids) {
      for (const branchId of ["main", "side"]) {
        const path = fill(route.path, { agentId: "agent", sessionId: "s", branchId, id });
        const query =
          "?sessionId=s&branchId=main&userId=a&role=staff&evaluatorName=e&version=1&path=a&from=0";
        for (const sent of route.method === "GET" ? [{}] : bodies) {
          // It would only give the other user a session of their own, with this metadata.
          const own = nameOf(route) === "POST /sessions" ? { sessionId: "s" } : sent;
          answers.push(await attempt(server, other, route, path + query, own));
        }
      }
    }
    expect(answers.map(({ text }) => text).join(), nameOf(route)).not.toContain(SECRET);
    if (route.access !== "owner") continue;
    const wellFormed = answers.filter(({ text }) => !text.includes('"InvalidRequest"'));
    const codes = new Set(wellFormed.map(({ text }) => text && JSON.parse(text).code));
    codes.delete("InvalidInput");
    expect([...codes], `${nameOf(route)}; does it need a body here?`).toEqual(["SessionNotFound"]);
  }

  expect(await handshake(`${server.url}${chatPath()}/ws`, other.headers)).toBe(404);
  expect(before.join()).toContain(SECRET);
  expect(await everything()).toEqual(before);
  expect((await server.operator.call("GET", "/requests")).body).toEqual([review]);
});
