import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { ADMIN_KEY, bearer } from "../operations/serving.js";
import { startPostgres } from "../support/postgres.js";
import { agentFolder, writeFiles } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { messagesOf, ofType, until } from "../support/wire.js";
import { startNodes } from "./nodes.js";

const SEED = Number(process.env.SEED ?? 1);
/** How many times each fault is made. */
const ROUNDS = Number(process.env.ROUNDS ?? 1);
const SESSIONS = 6;
const UNFINISHED_INPUTS = 2;

/** Each turn changes state, both kinds of cubby and an outside service, and sets a schedule. */
const source = (service) => `
  class State extends DeltaState { static shared = ["count"]; defaults() { return { count: 0 }; } }
  export default class extends BaseAgent {
    static State = State;
    async onMessage(ctx, { text }) {
      const message = await ctx.sendMessage(text);
      ctx.state.count += 1;
      await ctx.cubby("own").exec("INSERT INTO labels VALUES (?)", [text]);
      await sleep(Math.random() * 40);
      const wasSent = await fetch("${service.url}", { method: "POST", body: text }).then(
        () => true,
        (error) => { if (error instanceof OutcomeUnknownError) return false; throw error; },
      );
      if (wasSent) await ctx.emit("sent", text);
      await ctx.cubby("everyones").exec("INSERT INTO labels VALUES (?)", [text]);
      await ctx.schedule(text, { in: 300 });
      await message.streamToken(" is number " + ctx.state.count);
    }
    @OnEvent("schedule")
    async ring(event, ctx) { await ctx.emit("rang", event.payload.key); }
  }`;

function busyAgent(service) {
  const cubbies = [
    { alias: "own", migrations: "migrations" },
    { alias: "everyones", scope: "agent", migrations: "migrations" },
  ];
  const folder = agentFolder(source(service), { ...service.allowed, cubbies });
  return writeFiles(folder, { "migrations/1-labels.sql": "CREATE TABLE labels (label)" });
}

const FAULTS = {
  async kill({ node, untilMembers }) {
    await node.end("SIGKILL");
    await untilMembers(2);
    await node.start();
  },
  async drain({ node }) {
    expect((await node.end("SIGTERM")).code).toBe(0);
    await node.start();
  },
  async pausePastLease({ node, untilMembers }) {
    node.signal("SIGSTOP");
    await untilMembers(2);
    await sleep(500);
    node.signal("SIGCONT");
  },
  async partitionPastLease({ node, untilMembers }) {
    node.line.setSilent(true);
    await untilMembers(2);
    await sleep(500);
    node.line.setSilent(false);
  },
  async cutConnections({ nodes }) {
    for (let cuts = 0; cuts < 12; cuts++) {
      nodes[cuts % nodes.length].line.cut();
      await sleep(150);
    }
  },
  async restartDatabase({ postgres }) {
    await postgres.stop("fast");
    await sleep(1000);
    await postgres.start();
  },
  async crashDatabase({ postgres }) {
    await postgres.stop("immediate");
    await postgres.start();
  },
};

/** Reconnects only when it is closed, so an event that a node fails to pass on stays missing. */
function watch(path, pickNode) {
  const events = [];
  let socket;
  function open() {
    const url = `${pickNode().url}${path}/ws?after=${events.length}`;
    socket = new WebSocket(url, { headers: bearer(ADMIN_KEY) });
    socket.on("message", (data) => events.push(JSON.parse(data)));
    socket.on("error", () => {}).on("close", () => setTimeout(() => socket && open(), 50));
  }
  open();
  onTestFinished(() => {
    socket.terminate();
    socket = undefined;
  });
  return events;
}

/** Sends each input to any node, and again to another when it is refused or slow. */
function user(sessionId, pickNode) {
  const branch = `/sessions/${sessionId}/branches/main`;
  const path = `/agents/agent${branch}`;
  const streams = [watch(path, pickNode), watch(path, pickNode)];
  const acknowledged = [];
  const statuses = new Set();

  async function send(text) {
    for (; ; await sleep(30)) {
      const sending = pickNode().call("POST", `${path}/inputs`, { text, inputId: text });
      const answer = await Promise.race([sending.catch(() => {}), sleep(1500)]);
      if (answer) statuses.add(answer.status);
      if (answer?.status === 202) return answer.body.runtimeRunId;
    }
  }

  async function keepSending(signal) {
    const sent = () => Math.max(...streams.map((events) => messagesOf(events).length)) / 2;
    while (!signal.aborted) {
      const text = `${sessionId}/${acknowledged.length + 1}`;
      if (acknowledged.length - sent() < UNFINISHED_INPUTS) {
        acknowledged.push({ text, runId: await send(text) });
      }
      await sleep(120);
    }
  }
  return { branch, path, streams, acknowledged, statuses, keepSending };
}

const payloads = (events, type) => ofType(events, type).map(({ payload }) => payload);

async function labelsIn(node, path, alias) {
  const sql = "SELECT label FROM labels";
  const { body } = await node.call("POST", `${path}/cubbies/${alias}/query`, { sql });
  return body.rows.map(({ label }) => label);
}

async function checkHistory(node, { branch, path, streams, acknowledged, statuses }) {
  const texts = acknowledged.map(({ text }) => text);
  const history = await until(async () => {
    const { status, body } = await node.call("GET", `${branch}/events`);
    const isDone = status === 200 && ofType(body, "rang").length >= texts.length;
    return isDone && body.at(-1).type === "BRANCH_RUN_COMPLETED" && body;
  });
  expect([...statuses].filter((status) => status !== 202 && status !== 503)).toEqual([]);

  const ends = ofType(history, "BRANCH_RUN_COMPLETED");
  expect(ends.filter((end) => end.errorType || end.cancelled)).toEqual([]);
  expect(ends).toHaveLength(2 * texts.length);
  const runIds = acknowledged.map(({ runId }) => runId);
  expect(ends.map((end) => end.runtimeRunId).filter((id) => runIds.includes(id))).toEqual(runIds);
  expect(messagesOf(history).map(({ text }) => text)).toEqual(
    texts.flatMap((text, index) => [text, `${text} is number ${index + 1}`]),
  );
  expect(payloads(history, "rang").sort()).toEqual(texts.toSorted());
  expect(await labelsIn(node, path, "own")).toEqual(texts);

  for (const events of streams) {
    await until(() => events.length >= history.length);
    expect(events).toEqual(history);
  }
  return { texts, sent: payloads(history, "sent") };
}

it(
  `three nodes lose and repeat nothing, whatever fails (SEED=${SEED})`,
  { timeout: 300_000 * ROUNDS },
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.close());
    const service = await upstream();
    const { nodes, untilMembers } = await startNodes(postgres, 3, [busyAgent(service)]);
    const choices = await fc.sample(fc.noBias(fc.nat(2)), { seed: SEED, numRuns: 997 });
    let picks = 0;
    const pickNode = () => nodes[choices[picks++ % choices.length]];

    const users = Array.from({ length: SESSIONS }, (_, index) => user(`s${index}`, pickNode));
    const load = new AbortController();
    onTestFinished(() => load.abort());
    const sending = Promise.all(users.map(({ keepSending }) => keepSending(load.signal)));
    /** Every session must get on between two faults. */
    async function untilAllProgress() {
      const before = users.map(({ acknowledged }) => acknowledged.length);
      await until(() => users.every((one, index) => one.acknowledged.length > before[index] + 3));
    }

    const names = Object.keys(FAULTS);
    const orders = fc.shuffledSubarray(names, { minLength: names.length });
    for (const name of (await fc.sample(orders, { seed: SEED, numRuns: ROUNDS })).flat()) {
      await untilAllProgress();
      await FAULTS[name]({ node: await busiestOf(nodes), nodes, postgres, untilMembers });
      await untilMembers(3);
    }
    await untilAllProgress();
    load.abort();
    await sending;

    const checked = await Promise.all(users.map((one) => checkHistory(nodes[0], one)));
    const texts = checked.flatMap((one) => one.texts);
    expect((await labelsIn(nodes[1], users[0].path, "everyones")).sort()).toEqual(texts.sort());
    const posted = service.requests.map(({ body }) => body).filter(Boolean);
    expect(posted.toSorted()).toEqual([...new Set(posted)].sort());
    expect(posted).toEqual(expect.arrayContaining(checked.flatMap((one) => one.sent)));
    expect(nodes.flatMap((node) => node.processes.map(({ stderr }) => stderr)).join("")).toBe("");
  },
);

/** A fault teaches most on the node with the most conversations in memory. */
async function busiestOf(nodes) {
  const counts = await Promise.all(
    nodes.map(async ({ url }) => {
      const text = await (await fetch(`${url}/metrics`, { headers: bearer(ADMIN_KEY) })).text();
      return Number(/^dormer_branches_loaded (\d+)/m.exec(text)[1]);
    }),
  );
  return nodes[counts.indexOf(Math.max(...counts))];
}
