import { once } from "node:events";
import { get } from "node:http";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { HEARTBEAT_MS } from "../../src/protocol/frames.js";
import { onMessage } from "../support/server.js";
import { backUp } from "../support/stores.js";
import { clarification, ofType, until } from "../support/wire.js";
import { ECHO, start, stateful } from "./fixtures.js";

const TALKATIVE = stateful(
  { statics: `static shared = ["count"]` },
  `const message = await ctx.sendMessage();
   for (const word of ["a", "b", "c"]) await sleep(2).then(() => message.streamToken(word));
   await ctx.emit("counted", ++ctx.state.count);`,
);

const numbersOf = (events) => events.map(({ sequenceNumber }) => sequenceNumber);
const oneTo = (last) => Array.from({ length: last }, (_, index) => index + 1);

function unbatched(frames) {
  return frames.flatMap(({ first, events = [] }) =>
    events.map((event, index) => ({ ...event, sequenceNumber: first + index })),
  );
}

describe.each(["sse", "ws"])("the live stream over %s", (transport) => {
  it("sends every client exactly what history holds, one event to a frame", async () => {
    const { chat } = await start(TALKATIVE);
    const streams = [await chat.listen(transport), await chat.listen(transport)];
    await chat.send("one");
    const runId = await chat.send("two");
    for (const stream of streams) {
      await stream.heardEnd(runId);
      expect(stream.frames).toEqual(await chat.history());
    }
  });

  it("replays nothing unless asked", async () => {
    const { chat } = await start(ECHO);
    await chat.turn();
    const stream = await chat.listen(transport);
    const { runId, events } = await chat.turn();
    await stream.heardEnd(runId);
    expect(stream.frames).toEqual(events);
  });

  it("resumes from every cursor with no gap or repeat, while turns go on", async () => {
    const { chat } = await start(TALKATIVE);
    const { events } = await chat.turn();
    const streams = [];
    let runId;
    for (let after = 0; after <= events.length; after++) {
      runId = await chat.send("more");
      streams.push(await chat.listen(transport, `?after=${after}`));
    }
    for (const stream of streams) await stream.heardEnd(runId);
    const all = await chat.history();
    streams.forEach((stream, after) => expect(stream.frames).toEqual(all.slice(after)));
  });

  it("batches the same events when asked", async () => {
    const { chat } = await start(TALKATIVE);
    const head = (await chat.turn()).events.length;
    const { frames } = await chat.listen(transport, "?frames=batch&after=2");
    await until(() => frames[0]);
    await chat.turn();
    const all = await chat.history();
    await until(() => unbatched(frames).length >= all.length - 2);
    expect(frames[0]).toMatchObject({ type: "BATCH", opened: { after: 2, head, reset: false } });
    expect(all.slice(2)).toMatchObject(unbatched(frames));
  });

  it("starts again from the top for a cursor that is past the log", async () => {
    const { chat } = await start(ECHO);
    const { runId, events } = await chat.turn();
    const stream = await chat.listen(transport, "?after=9999");
    await stream.heardEnd(runId);
    expect(stream.frames).toMatchObject([{ type: "STREAM_RESET" }, ...events]);
  });

  it("sends heartbeats", async () => {
    const { server, chat } = await start(ECHO);
    await server.restart(() => vi.useFakeTimers({ toFake: ["setInterval"] }));
    onTestFinished(() => void vi.useRealTimers());
    const plain = await chat.listen(transport);
    const batched = await chat.listen(transport, "?frames=batch");
    const beat = plain.socket
      ? once(plain.socket, "ping")
      : until(() => plain.blocks[0]?.[0] === ":");
    vi.advanceTimersByTime(HEARTBEAT_MS);
    await beat;
    await batched.heard("BATCH", (frame) => Object.keys(frame).length === 1);
    expect(plain.frames).toEqual([]);
  });
});

describe("server-sent events", () => {
  it("are framed with ids and bare line feeds, and ask proxies not to hold them", async () => {
    const { chat } = await start(ECHO);
    const stream = await chat.listen("sse");
    await stream.heardEnd(await chat.send("one\r\n\r\ntwo"));
    expect(stream.blocks).toEqual(
      stream.frames.map((event) => `id: ${event.sequenceNumber}\ndata: ${JSON.stringify(event)}`),
    );
    expect(Object.fromEntries(stream.headers)).toMatchObject({
      "content-type": "text/event-stream",
      "cache-control": expect.stringContaining("no-transform"),
      "x-accel-buffering": "no",
    });
  });

  it("resume from Last-Event-ID rather than the URL's older cursor", async () => {
    const { chat } = await start(ECHO);
    const { runId, events } = await chat.turn();
    const stream = await chat.listen("sse", "?after=1", { "last-event-id": "4" });
    await stream.heardEnd(runId);
    expect(stream.frames).toEqual(events.slice(4));
  });
});

describe("a WebSocket", () => {
  it("takes text, events and answers, and tells of an answer that came too late", async () => {
    const { chat } = await start(onMessage(`await ctx.sendMessage(await ctx.ask(input.text));`));
    const socket = await chat.listen("ws");
    socket.send({ type: "USER_TEXT_INPUT", text: "Colour?", agentId: "agent", sessionId: "s" });
    const question = await socket.heard("CLARIFICATION_REQUEST");
    socket.send(clarification(question, "blue"));
    socket.send(clarification(question, "red"));
    expect((await socket.heard("TEXT_DELTA")).text).toBe("blue");
    expect((await socket.heard("AGENT_RESPONSE_REJECTED")).status).toBe("alreadyResolved");
  });

  it("replies to each frame that has a ref, however many are sent at once", async () => {
    const { chat } = await start(ECHO, { limits: { queueLength: 1000 } });
    const socket = await chat.listen("ws", "?frames=batch");
    for (const ref of oneTo(600)) socket.send({ type: "USER_TEXT_INPUT", text: "hi", ref });
    socket.send({ type: "USER_TEXT_INPUT", ref: 601 });
    const replies = () => socket.frames.flatMap((frame) => frame.replies ?? []);
    await until(() => replies().length === 601);
    const byRef = replies().sort((a, b) => a.ref - b.ref);
    expect(byRef.pop()).toMatchObject({ ref: 601, status: 400 });
    const ends = () => ofType(unbatched(socket.frames), "BRANCH_RUN_COMPLETED");
    await until(() => ends().length === 600);
    expect(byRef).toEqual(
      ends().map(({ runtimeRunId }, index) => ({
        ref: index + 1,
        status: 202,
        body: { runtimeRunId },
      })),
    );
  });
});

it("resyncs a cursor from before a restore, and not one from before a restart", async () => {
  const { server, chat } = await start(ECHO);
  let restore;
  async function turnAndTakeCursor() {
    const { sequenceNumber } = (await chat.turn()).events.at(-1);
    const { generation } = await (await chat.listen("sse", "?frames=batch")).heard("BATCH");
    return `?frames=batch&after=${sequenceNumber}&generation=${generation}`;
  }
  const opening = async (cursor) => (await (await chat.listen("ws", cursor)).heard("BATCH")).opened;

  const saved = await turnAndTakeCursor();
  await server.restart(async () => (restore = await backUp(server.data)));
  const lost = await turnAndTakeCursor();
  await server.restart(restore);
  await chat.turn();
  await chat.turn();
  expect(await opening(lost)).toMatchObject({ reset: true, after: 0 });
  expect(await opening(saved)).toMatchObject({ reset: false });
});

describe("a reader that stops reading", () => {
  const FLOOD = onMessage(`
    for (let count = 0; count < 64; count++) {
      await ctx.emit("part", "x".repeat(1_000_000));
      await (await ctx.sendMessage("History looks no further back")).streamToken(".", { final: true });
      await ctx.history({ limit: 1 });
    }`);

  async function stalled(chat, transport) {
    if (transport === "ws") {
      const stream = await chat.listen("ws");
      stream.socket.pause();
      return async () => {
        stream.socket.resume();
        await until(() => stream.isClosed);
        return numbersOf(stream.frames);
      };
    }
    const [response] = await once(get(chat.url("events/live")), "response");
    return async () => {
      let text = "";
      response.on("data", (chunk) => (text += chunk)).on("error", () => {});
      await until(() => response.destroyed);
      return text
        .split("\n\n")
        .slice(0, -1)
        .map((block) => Number(/^id: (\d+)/.exec(block)[1]));
    };
  }

  it("is dropped on either transport, and resumes with nothing lost", async () => {
    const { chat } = await start(FLOOD, { limits: { outputBytes: 100_000_000 } });
    const readers = [await stalled(chat, "sse"), await stalled(chat, "ws")];
    const runId = await chat.send("go");
    await until(async () => !(await chat.get("runs/active")));

    for (const readOn of readers) {
      const seen = await readOn();
      const resumed = await chat.listen("ws", `?after=${seen.at(-1) ?? 0}`);
      const { sequenceNumber } = await resumed.heardEnd(runId);
      expect([...seen, ...numbersOf(resumed.frames)]).toEqual(oneTo(sequenceNumber));
    }
  });
});
