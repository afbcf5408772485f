// The workloads. Each takes a context (see run.mjs) and returns its figures; a wrong reply throws.
import { subscribe } from "node:diagnostics_channel";
import { setTimeout as sleep } from "node:timers/promises";
import { runModels } from "./model-workload.mjs";
import { cpuMeter, rssBytes, sum } from "./processes.mjs";
import { ITEM_COUNT, PACED_TOKENS, SQL_WINDOW, TOKENS_PER_TURN, itemText, token } from "./spec.mjs";
import { diskBytes, percentiles, traceSyncs } from "./system.mjs";

const MB = 1e6;
const SESSION_COUNT = 2000;
const WAKE_COUNT = 200;
const BATCH_LIMIT_MS = 120_000;
const SYNC_DELAY_MS = 300;

// Bytes received are read off this process's TCP sockets, whatever client library a target uses.
const sockets = new Set();
let closedBytes = 0;
subscribe("net.client.socket", ({ socket }) => {
  sockets.add(socket);
  socket.once("close", () => sockets.delete(socket) && (closedBytes += socket.bytesRead));
});
const bytesReceived = () => closedBytes + sum([...sockets].map((socket) => socket.bytesRead));

function expect(what, actual, expected) {
  if (actual !== expected) throw new Error(`wrong ${what}: got ${actual}, expected ${expected}`);
}

const message = (n) => `hello, this is message ${n}`;
const TOKENS = Array.from({ length: TOKENS_PER_TURN }, (_, i) => token(i));

const checkedTokens = (count) => async (session, n) => {
  let seen = 0;
  let wrong = 0;
  await session.turn(message(n), (text) => void (text === TOKENS[seen++] || wrong++));
  expect("token count", seen, count);
  expect("number of misplaced tokens", wrong, 0);
};

/** The n-th turn (from 1) of a session, with its reply checked, for each kind of agent. */
const checkedTurn = {
  async counter(session, n) {
    expect("count", await session.turn(message(n)), n);
  },
  stream: checkedTokens(TOKENS_PER_TURN),
  paced: checkedTokens(PACED_TOKENS),
  async bigstate(session, n) {
    const change = { index: (n * 7) % ITEM_COUNT, text: itemText(ITEM_COUNT + n) };
    const item = await session.turn(change);
    expect("item", item.id, change.index);
    expect("item text", item.text, change.text);
    expect("item revision", item.rev, Math.ceil(n / ITEM_COUNT));
  },
  async sql(session, n) {
    const rows = await session.turn(message(n));
    expect("row count", rows.length, Math.min(n, SQL_WINDOW));
    rows.forEach((row, i) => expect("row", `${row.id} ${row.text}`, `${n - i} ${message(n - i)}`));
  },
};

/** Opens `count` sessions and keeps one turn in flight on each, through a warm-up and a measured window. */
async function closedLoop({ server, seconds, warmup }, kind, count) {
  const sessions = await Promise.all(
    Array.from({ length: count }, async (_, i) => {
      const session = await server.connect(`${kind}-${i}`, kind, { among: count });
      await checkedTurn[kind](session, 1);
      return session;
    }),
  );
  const latencies = [];
  let phase = "warmup";
  let started = 0;
  const loops = Promise.all(
    sessions.map(async (session) => {
      for (let n = 2; phase !== "done"; n++) {
        const start = performance.now();
        started++;
        await checkedTurn[kind](session, n);
        if (phase === "measure") latencies.push(performance.now() - start);
      }
    }),
  );
  const serverCpu = cpuMeter(() => server.pids());
  const clientCpu = cpuMeter(() => [process.pid]);
  const read = () => ({
    at: performance.now(),
    server: serverCpu.readMs(),
    client: clientCpu.readMs(),
  });
  try {
    const bytesBefore = bytesReceived();
    await Promise.race([loops, sleep(warmup * 1000)]);
    const from = read();
    phase = "measure";
    await Promise.race([loops, sleep(seconds * 1000)]);
    const to = read();
    phase = "done";
    await loops;
    if (latencies.length === 0) throw new Error("no turn finished in the measured window");
    return {
      turnsPerSec: (1000 * latencies.length) / (to.at - from.at),
      ...percentiles(latencies),
      bytesPerTurn: (bytesReceived() - bytesBefore) / started,
      serverCpuMsPerTurn: (to.server - from.server) / latencies.length,
      clientCpuMsPerTurn: (to.client - from.client) / latencies.length,
    };
  } finally {
    phase = "done";
    serverCpu.stop();
    clientCpu.stop();
    await Promise.allSettled(sessions.map((session) => session.close()));
  }
}

/** Connects, takes the session's n-th turn and disconnects; returns the time to the reply. */
async function visit(server, id, n) {
  const start = performance.now();
  const session = await server.connect(id, "counter");
  try {
    await checkedTurn.counter(session, n);
    return performance.now() - start;
  } finally {
    await session.close();
  }
}

async function createSessions(server) {
  const start = performance.now();
  let created = 0;
  await Promise.all(
    Array.from({ length: 50 }, async () => {
      while (created < SESSION_COUNT && performance.now() - start < BATCH_LIMIT_MS) {
        await visit(server, `session-${created++}`, 1);
      }
    }),
  );
  return { sessionsPerSec: (1000 * created) / (performance.now() - start), created };
}

/** `headlines` are the figures on which the summary compares targets. */
export const workloads = {
  turns: {
    headlines: ["turnsPerSec"],
    kind: "counter",
    run: (ctx) => closedLoop(ctx, "counter", 100),
  },
  latency: { headlines: ["p50Ms"], kind: "counter", run: (ctx) => closedLoop(ctx, "counter", 1) },
  stream: {
    headlines: ["tokensPerSec"],
    kind: "stream",
    async run(ctx) {
      const { turnsPerSec, ...rest } = await closedLoop(ctx, "stream", 20);
      return { tokensPerSec: turnsPerSec * TOKENS_PER_TURN, ...rest };
    },
  },
  paced: {
    headlines: ["tokensPerSec", "p99Ms"],
    kind: "paced",
    async run(ctx) {
      const { turnsPerSec, ...rest } = await closedLoop(
        { ...ctx, seconds: Math.max(ctx.seconds, 12) },
        "paced",
        1000,
      );
      return {
        tokensPerSec: turnsPerSec * PACED_TOKENS,
        serverCpuUsPerToken: (1000 * rest.serverCpuMsPerTurn) / PACED_TOKENS,
        ...rest,
      };
    },
  },
  bigstate: {
    headlines: ["turnsPerSec"],
    kind: "bigstate",
    run: (ctx) => closedLoop(ctx, "bigstate", 10),
  },
  sql: { headlines: ["turnsPerSec"], kind: "sql", run: (ctx) => closedLoop(ctx, "sql", 50) },
  models: { headlines: [], kind: "models", run: runModels },
  sessions: {
    headlines: ["sessionsPerSec", "rssAfterMB"],
    kind: "counter",
    async run({ server, dataDir, idle, stop }) {
      const rssMB = () => rssBytes(server.pids()) / MB;
      await visit(server, "probe", 1);
      const rssBeforeMB = rssMB();
      const result = { ...(await createSessions(server)), rssBeforeMB, rssAfterMB: rssMB() };
      if (idle) result.rssIdleMB = await sleep(idle * 1000).then(rssMB);
      await stop();
      return { ...result, diskMB: diskBytes(dataDir) / MB };
    },
  },
  wake: {
    headlines: ["p50Ms"],
    kind: "counter",
    async run({ server, stop, start }) {
      const { created } = await createSessions(server);
      await stop();
      const restartedAt = performance.now();
      const restarted = await start();
      await visit(restarted, "probe", 1);
      const readyMs = performance.now() - restartedAt;
      const step = Math.max(1, Math.floor(created / WAKE_COUNT));
      const times = [];
      for (let i = 0; i < created && times.length < WAKE_COUNT; i += step) {
        if (performance.now() - restartedAt > BATCH_LIMIT_MS) break;
        times.push(await visit(restarted, `session-${i}`, 2));
      }
      return { ...percentiles(times), readyMs, woken: times.length };
    },
  },
  fsync: {
    headlines: [],
    kind: "counter",
    async run({ server, kinds, workDir: dir }) {
      const result = {};
      for (const kind of Object.keys(checkedTurn).filter(
        (kind) => kind in kinds && kind !== "paced",
      )) {
        const session = await server.connect(`fsync-${kind}`, kind);
        let n = 0;
        let held;
        const turns = (count) => async () => {
          held = 0;
          for (let i = 0; i < count; i++) {
            const start = performance.now();
            await checkedTurn[kind](session, ++n);
            if (performance.now() - start >= SYNC_DELAY_MS) held++;
          }
        };
        await turns(10)();
        if (kind === "counter")
          result.syncsPerTurn = (await traceSyncs(server.pids(), { dir }, turns(200))) / 200;
        await traceSyncs(server.pids(), { dir, delayMs: SYNC_DELAY_MS }, turns(10));
        result[`${kind}Held`] = `${held}/10`;
        await session.close();
      }
      return result;
    },
  },
};
