/** What clients and turns see while a node stops, dies or is cut off. */
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, it } from "vitest";
import { ADMIN_KEY, bearer } from "../operations/serving.js";
import { ADD, withCubbies } from "../server/cubbies-support.js";
import { ECHO, holding } from "../server/fixtures.js";
import { startPostgres } from "../support/postgres.js";
import { agentFolder, onMessage } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { messagesOf, ofType, until } from "../support/wire.js";
import { chatOn, startNodes } from "./nodes.js";

let postgres;
beforeAll(async () => (postgres = await startPostgres()));
afterAll(() => postgres.close());

/** Resolves once it is draining. It goes on doing so for as long as the service holds its turn. */
async function drainSlowly(node, service, sessionId) {
  await chatOn(node, sessionId).send("hold");
  await service.received("/hold");
  node.signal("SIGTERM");
  await until(async () => (await node.call("GET", "/health")).status === 503);
}

const blockMail = (query, condition) =>
  query(`ALTER TABLE dormer.mail ADD CONSTRAINT blocked CHECK (NOT (${condition})) NOT VALID`);
const holderOf = async (query, sessionId) =>
  (await query("SELECT node FROM dormer.leases WHERE name = $1", [`session "${sessionId}"`]))[0]
    .node;

it("a socket's inputs keep their order while they wait for a node that is stopping", async () => {
  const service = await upstream();
  const [a, b] = (await startNodes(postgres, 2, [agentFolder(holding(service), service.allowed)]))
    .nodes;
  await chatOn(a).turn("first");
  const socket = await chatOn(b).listen("ws", "?after=0");
  // A socket opens before its stream does, and is closed if the owner stops between the two.
  await socket.heard("BRANCH_RUN_COMPLETED");
  await drainSlowly(a, service, "s");
  const texts = Array.from({ length: 20 }, (_, index) => `input ${index}`);
  for (const [index, text] of texts.entries()) {
    socket.send({ text });
    if (index === 12) service.release();
    await sleep(17);
  }
  await until(() => ofType(socket.frames, "BRANCH_RUN_COMPLETED").length === texts.length + 2);
  const sent = messagesOf(socket.frames).filter(({ role }) => role === "user");
  expect(sent.map(({ text }) => text)).toEqual(["first", "hold", ...texts]);
});

it("a stream opens though its owner's answer, by way of a third node, comes first", async () => {
  const service = await upstream();
  const agent = agentFolder(holding(service), service.allowed);
  const { nodes, query } = await startNodes(postgres, 3, [agent]);
  const [a, , c] = nodes;
  // A node that is stopping sends each session's calls by way of any other.
  const sessionIds = Array.from({ length: 16 }, (_, index) => `s${index}`);
  await Promise.all(sessionIds.map((id) => chatOn(c, id).turn()));
  await drainSlowly(a, service, "held");
  const [owner, stopping] = [await holderOf(query, "s0"), await holderOf(query, "held")];
  await blockMail(query, `sender = '${owner}' AND recipient = '${stopping}'`);
  const opening = sessionIds.map((id) => chatOn(a, id).listen("sse", "?after=0"));
  await Promise.race(opening);
  await query("ALTER TABLE dormer.mail DROP CONSTRAINT blocked");
  for (const stream of await Promise.all(opening)) await stream.heard("BRANCH_RUN_COMPLETED");
});

it("a node that stops hands a shared cubby over without cutting off others' turns", async () => {
  const source = onMessage(`
    do await ctx.cubby("agent").exec("${ADD}", ["note"]);
    while (input.text === "keep writing");`);
  const [a, b] = (await startNodes(postgres, 2, [withCubbies(source)])).nodes;
  await chatOn(a, "first").turn();
  await chatOn(b).send("keep writing");
  const sql = "SELECT count(*) AS count FROM notes";
  const count = async () =>
    (await chatOn(b).post("cubbies/agent/query", { sql })).body.rows?.[0].count;
  await until(async () => (await count()) > 5);
  await a.end("SIGTERM");
  const before = await until(count);
  await until(async () => (await count()) > before + 5);
  expect(b.logged().filter(({ msg }) => /store failed/.test(msg))).toEqual([]);
});

it("an agent's request waits until its node is sure of its lease, and does not fail", async () => {
  const service = await upstream();
  const source = onMessage(
    `await fetch("${service.url}/hold"); await fetch("${service.url}/next");`,
  );
  const { nodes, query } = await startNodes(postgres, 1, [agentFolder(source, service.allowed)]);
  const [node] = nodes;
  const runId = await chatOn(node).send("go");
  await service.received("/hold");
  await query("ALTER TABLE dormer.nodes ADD CONSTRAINT unrenewable CHECK (false) NOT VALID");
  await until(() => node.logged().some(({ msg }) => /cannot be reached/.test(msg)));
  service.release();
  await sleep(1000);
  expect(service.to("/next")).toHaveLength(0);
  await query("ALTER TABLE dormer.nodes DROP CONSTRAINT unrenewable");
  await chatOn(node).completed(runId);
});

it("a client tool is run once, though its node dies between choosing a client and telling it", async () => {
  const source = onMessage(`
    await Promise.all([ctx.callClientTool("told"), fetch(input.text).then(() => ctx.callClientTool("untold"))]);`);
  const service = await upstream();
  const { nodes, query } = await startNodes(postgres, 2, [agentFolder(source, service.allowed)]);
  const [a, b] = nodes;
  await a.call("POST", "/sessions", { sessionId: "s" });
  await chatOn(a).get("state");
  const tab = await chatOn(b).listen("ws", "?responderId=tab&tools=told,untold");
  await chatOn(a).send(`${service.url}/hold`);
  await tab.heard("CLIENT_TOOL_INVOKE_REQUEST");
  await blockMail(query, `sender = '${await holderOf(query, "s")}'`);
  service.release();
  await until(async () => ofType(await chatOn(a).history(), "AGENT_REQUEST_STARTED").length === 2);
  await a.end("SIGKILL");
  await tab.heard("CLIENT_TOOL_INVOKE_REQUEST", ({ toolName }) => toolName === "untold");
  const calls = ofType(tab.frames, "CLIENT_TOOL_INVOKE_REQUEST");
  expect(calls.map(({ toolName }) => toolName)).toEqual(["told", "untold"]);
});

it("a question that is too deep to copy between nodes is refused, and harms no node", async () => {
  const call = `ctx.callClientTool("deep", JSON.parse('{"a":'.repeat(2500) + 1 + "}".repeat(2500)))`;
  const [a, b] = (await startNodes(postgres, 2, [agentFolder(onMessage(`await ${call};`))])).nodes;
  await a.call("POST", "/sessions", { sessionId: "s" });
  await chatOn(a).get("state");
  const tab = await chatOn(b).listen("ws", "?tools=deep");
  const end = await tab.heardEnd(await chatOn(a).send("go"));
  expect(end.errorMessage).toMatch(/100 levels deep/);
});

it("a stream is closed by a delete that seemed to fail", async () => {
  const { nodes, query } = await startNodes(postgres, 1, [agentFolder(ECHO)]);
  const [node] = nodes;
  await chatOn(node).turn();
  const stream = await chatOn(node).listen("sse");
  await query(`
    CREATE FUNCTION public.dawdle() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_sleep(1); RETURN OLD; END';
    CREATE TRIGGER dawdle BEFORE DELETE ON dormer.sessions
      FOR EACH ROW EXECUTE FUNCTION public.dawdle()`);
  const deleting = node.call("DELETE", "/sessions/s");
  await until(
    async () => (await query("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))[0],
  );
  node.line.cut();
  expect((await deleting).status).toBe(503);
  await until(async () => (await node.call("GET", "/sessions/s")).status === 404);
  await expect.poll(() => stream.isClosed, { timeout: 5000 }).toBe(true);
});

it("a file is downloaded through any node without passing through its owner", async () => {
  const { nodes, query } = await startNodes(postgres, 2, [agentFolder(ECHO)]);
  const [a, b] = nodes;
  await chatOn(a).turn();
  const path = "/sessions/s/branches/main/content";
  const text = "x".repeat(100_000);
  const body = new FormData();
  body.set("file", new Blob([text]), "file.txt");
  const headers = bearer(ADMIN_KEY);
  const { contentId } = await (await fetch(a.url + path, { method: "POST", body, headers })).json();
  await blockMail(query, `octet_length(body) > ${text.length}`);
  const signal = AbortSignal.timeout(10_000);
  const response = await fetch(`${b.url}${path}/${contentId}`, { headers, signal });
  expect(await response.text()).toBe(text);
});
