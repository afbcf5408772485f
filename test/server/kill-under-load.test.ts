import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, it } from "vitest";
import { serveKillable } from "../support/killable.js";
import { upstream } from "../support/upstream.js";
import { messagesOf, ofType, until } from "../support/wire.js";
import { start, stateful } from "./fixtures.js";

const SEED = Number(process.env.SEED ?? 1);
const SESSIONS = 8;
const KILLS = 6;

const agent = (service) =>
  stateful(
    { statics: `static shared = ["count"]` },
    `const message = await ctx.sendMessage(input.text);
     ctx.state.count += 1;
     await sleep(Math.random() * 4);
     if (ctx.state.count % 2 === 0) {
       const init = { method: "POST", body: ctx.session.id + "/" + input.text };
       await fetch("${service.url}", init).catch((error) => { if (!(error instanceof OutcomeUnknownError)) throw error; });
     }
     await message.streamToken(" is number " + ctx.state.count);`,
  );

/** Keeps a few inputs in flight, and after each kill sends again only the unacknowledged one. */
function user(chat, transport) {
  const acknowledged = [];
  let seen = [];
  let stream;

  async function connect() {
    if (stream) await until(() => stream.isClosed);
    seen = [...seen, ...(stream?.frames ?? [])];
    stream = await chat.listen(transport, `?after=${seen.length}`);
  }

  async function sendNext() {
    const text = `input ${acknowledged.length + 1}`;
    acknowledged.push(await chat.send({ text, inputId: text }));
  }

  async function sendUntilKilled() {
    const ended = () => ofType([...seen, ...stream.frames], "BRANCH_RUN_COMPLETED").length;
    try {
      for (;;) {
        await until(() => stream.isClosed || acknowledged.length - ended() < 3);
        await sendNext();
      }
    } catch (error) {
      // This is how `fetch` reports a server that has gone.
      if (!(error instanceof TypeError)) throw error;
    }
  }

  async function finish() {
    await connect();
    await sendNext();
    await stream.heardEnd(acknowledged.at(-1));
    return { acknowledged, seen: [...seen, ...stream.frames] };
  }

  return { chat, connect, sendUntilKilled, finish };
}

it(`keeps every acknowledged input and every event seen, once, through kills (SEED=${SEED})`, async () => {
  const service = await upstream();
  const { server, open } = await start(agent(service), service.allowed, serveKillable);
  const users = Array.from({ length: SESSIONS }, (_, index) =>
    user(open(`s${index}`), index % 2 ? "ws" : "sse"),
  );

  for (const liveMs of await fc.sample(fc.noBias(fc.nat(400)), { seed: SEED, numRuns: KILLS })) {
    await Promise.all(users.map(({ connect }) => connect()));
    const killed = sleep(liveMs).then(server.kill);
    await Promise.all([killed, ...users.map(({ sendUntilKilled }) => sendUntilKilled())]);
    await server.start();
  }

  for (const { chat, finish } of users) {
    const { acknowledged, seen } = await finish();
    const history = await chat.history();
    expect(seen).toEqual(history);
    expect(await chat.get("runs")).toMatchObject(
      acknowledged.map((runtimeRunId) => ({ runtimeRunId, status: "completed" })),
    );
    const numbers = acknowledged.map((_, index) => index + 1);
    expect(messagesOf(history).map(({ text }) => text)).toEqual(
      numbers.flatMap((number) => [`input ${number}`, `input ${number} is number ${number}`]),
    );
    expect((await chat.get("state")).state).toEqual({ count: numbers.length });
  }
  const posted = service.requests.map(({ body }) => body).filter(Boolean);
  expect(posted.length).toBeGreaterThan(0);
  expect(new Set(posted).size).toBe(posted.length);
  expect(server.logs).toEqual([]);
});
