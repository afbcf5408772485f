import { expect, it } from "vitest";
import { OperatorClient } from "../../src/operator/index.js";
import { ROOT } from "../cli/processes.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { conversation, ofType, permission } from "../support/wire.js";

const SCOPE = { agentId: "agent", sessionId: "s", branchId: "main" };

async function start(source, config = {}) {
  const server = await serve(agentFolder(source, config));
  return { server, client: new OperatorClient(server.url), chat: conversation(server) };
}

it("reads the whole state at any event, through snapshots and into a fork's past", async () => {
  const { client, chat } = await start(
    onMessage(`ctx.state.secret = input.text[0]; await ctx.sendMessage(input.text);`),
  );
  const runs = [];
  for (const letter of "abc") runs.push(await chat.turn(letter.repeat(30_000)));
  const replies = runs.map(({ events }) => ofType(events, "MESSAGE_STARTED")[1]);
  const request = { agentId: "agent", fromMessageId: replies[1].messageId };
  const fork = { ...SCOPE, branchId: (await client.forkBranch("s", "main", request)).id };

  for (const [scope, letters] of [
    [SCOPE, "abc"],
    [fork, "ab"],
  ]) {
    for (const [index, secret] of [...letters].entries()) {
      const { sequenceNumber } = replies[index];
      expect(await client.getStateAt(scope, sequenceNumber)).toMatchObject({
        ...{ sequenceNumber, state: { secret }, shared: [] },
        patches: [{ path: "/secret", value: secret }],
      });
      const justBefore = await client.getStateAt(scope, sequenceNumber - 1);
      expect([justBefore.state?.secret, justBefore.patches]).toEqual([letters[index - 1], []]);
    }
    expect((await client.getStateAt(scope, 0)).state).toBeNull();
    expect(await client.getStateAt(scope, 1e9)).toEqual(await client.getStateAt(scope));
  }
});

it("lists a turn's patches in order, be they shared, private or both", async () => {
  const { client, chat } = await start(`
    class State extends DeltaState { static shared = ["shown"]; defaults() { return {}; } }
    export default class extends BaseAgent {
      static State = State;
      async onMessage(ctx) {
        for (const change of [{ shown: 1 }, { hidden: 2 }, { hidden: 3, shown: 4 }, { shown: 5 }]) {
          Object.assign(ctx.state, change);
          await ctx.emit("changed");
        }
      }
    }`);
  const deltas = ofType((await chat.turn()).events, "STATE_DELTA");
  const valuesAt = async (sequence?) => {
    const { state, patches } = await client.getStateAt(SCOPE, sequence);
    return [state, patches.map(({ value }) => value)];
  };
  expect(await valuesAt()).toEqual([{ shown: 5, hidden: 3 }, [1, 2, 3, 4, 5]]);
  expect(await valuesAt(deltas[0].sequenceNumber)).toEqual([{ shown: 1 }, [1]]);
});

it("times a turn's calls and waits across a restart, and keeps no path, query or header", async () => {
  const service = await upstream({
    "/hush": (response) => setTimeout(() => response.end("ok"), 60),
  });
  const { server, client, chat } = await start(
    onMessage(`
      await fetch("${service.url}/hush?key=hush", { headers: { authorization: "hush" } });
      await ctx.requestPermission({ name: "pay", arguments: { card: "hush" } });
      await ctx.files.read("missing").catch(() => {});`),
    { fetch: { allow: [service.url] } },
  );
  const runId = await chat.send("Pay");
  const question = await chat.logged("PERMISSION_REQUEST");
  await server.restart();
  const [waiting] = await client.getTurns(SCOPE);
  expect([waiting.status, waiting.effects[1].durationMs]).toEqual(["active", undefined]);
  await chat.respond(permission(question, true));
  const { events } = await chat.completed(runId);

  const [turn] = await client.getTurns(SCOPE);
  expect(turn).toMatchObject({
    ...{ runtimeRunId: runId, text: "Pay", status: "completed" },
    firstSequenceNumber: events[0].sequenceNumber,
    lastSequenceNumber: events.at(-1).sequenceNumber,
    effects: [
      { kind: "fetch", target: `GET ${new URL(service.url).host}` },
      { kind: "permission", target: "pay", durationMs: expect.any(Number) },
      { kind: "file.read", error: expect.any(String) },
    ],
  });
  expect(turn.effects[0].durationMs).toBeGreaterThanOrEqual(55);
  expect(JSON.stringify(turn)).not.toContain("hush");
});

it("lists a hundred effects of a turn and counts the rest, a page of turns at a time", async () => {
  const { client, chat } = await start(
    onMessage(`for (let n = 0; n < Number(input.text); n++) await ctx.unschedule("key");`),
  );
  for (const calls of ["0", "130", "1"]) await chat.turn(calls);
  const counts = (turns) => turns.map((turn) => [turn.effects.length, turn.omittedEffects]);
  const page = await client.getTurns(SCOPE, { limit: 2 });
  expect(counts(page)).toEqual([
    [1, 0],
    [100, 30],
  ]);
  const earlier = await client.getTurns(SCOPE, { before: page[1].firstSequenceNumber });
  expect(counts(earlier)).toEqual([[0, 0]]);
});

it("queries a cubby, and refuses a write or bad SQL as the caller's mistake", async () => {
  const server = await serve(`${ROOT}examples/echo`);
  const client = new OperatorClient(server.url);
  await conversation(server, { agentId: "echo" }).turn("hello");
  const query = (sql, alias = "history") =>
    client.queryCubby({ ...SCOPE, agentId: "echo" }, alias, sql);

  expect(await client.listCubbies("echo")).toEqual([{ alias: "history", scope: "branch" }]);
  for (const sql of ["DELETE FROM messages", "SELEC 1", "SELECT 1; DROP TABLE messages", " "]) {
    await expect(query(sql), sql).rejects.toMatchObject({ statusCode: 400 });
  }
  await expect(query("SELECT 1", "other")).rejects.toThrow("declares: history");
  expect(await query("SELECT text FROM messages")).toEqual({ rows: [{ text: "hello" }] });
});

it("serves the console under a strict policy, and no other file from its folder", async () => {
  const { url } = await serve();
  for (const headers of [{}, { "accept-encoding": "identity" }]) {
    const response = await fetch(url, { headers });
    expect(await response.text()).toContain('src="console/main.js"');
    expect(response.headers.get("content-security-policy")).toMatch(/^default-src 'none'; /);
    expect(response.headers.get("content-security-policy")).not.toContain("unsafe");
  }
  expect((await fetch(`${url}/console/main.js`)).status).toBe(200);
  expect((await fetch(`${url}/console/..%2Fcli%2Fmain.js`)).status).toBe(404);
});
