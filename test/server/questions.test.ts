import { describe, expect, it } from "vitest";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { clarification, conversation, ofType, permission, typesOf } from "../support/wire.js";
import { agentWith, asking, report, start, stateful } from "./fixtures.js";

const DAY_MS = 86_400_000;
const PAY = asking(
  `ctx.requestPermission({ name: input.text, arguments: { sum: 5 }, description: "Pay" })`,
);

const KINDS = [
  {
    type: "PERMISSION_REQUEST",
    call: (timeoutMs?) =>
      `ctx.requestPermission({ name: "pay", arguments: { sum: 5 }, timeoutMs: ${timeoutMs} })`,
    fields: { functionName: "pay", arguments: { sum: 5 }, callId: expect.any(String) },
    answer: (question) => permission(question, false, { reason: "Too dear." }),
    answered: { approved: false, reason: "Too dear." },
    expired: { approved: false, reason: expect.stringMatching(/in time/) },
    overtaken: { approved: false, reason: expect.stringMatching(/new message/) },
  },
  {
    type: "CLARIFICATION_REQUEST",
    call: (timeoutMs?) => `ctx.ask("Colour?", { options: ["red"], timeoutMs: ${timeoutMs} })`,
    fields: { question: "Colour?", options: ["red"] },
    answer: (question) => clarification(question, "blue"),
    answered: "blue",
    expired: expect.stringMatching(/^RequestExpiredError/),
    overtaken: expect.stringMatching(/^RequestCancelledError/),
  },
  {
    type: "CONTINUATION_REQUEST",
    call: (timeoutMs?) =>
      `ctx.requestContinuation({ currentIteration: 3, maxIterations: 3, timeoutMs: ${timeoutMs} })`,
    fields: { currentIteration: 3, maxIterations: 3 },
    answer: ({ continuationId }) => ({
      type: "CONTINUATION_RESPONSE",
      continuationId,
      approved: true,
      extensionAmount: 2,
    }),
    answered: { approved: true, extensionAmount: 2 },
    expired: { approved: false },
    overtaken: { approved: false },
  },
];

describe.each(KINDS)("a $type", ({ type, call, fields, answer, answered, expired, overtaken }) => {
  it("is offered once to each client that connects while it is open, and is decided once", async () => {
    const { chat } = await start(asking(call()));
    const runId = await chat.send("go");
    const question = await chat.logged(type);
    expect(question).toMatchObject({ ...fields, sourceName: "agent" });
    const { startedAt } = await chat.logged("AGENT_REQUEST_STARTED");
    expect(Date.parse(question.expiresAt) - Date.parse(startedAt)).toBe(7 * DAY_MS);

    const streams = [
      await chat.listen("sse"),
      await chat.listen("ws"),
      await chat.listen("sse", "?after=0"),
    ];
    const offered = await Promise.all(streams.map((stream) => stream.heard(type)));
    const results = await Promise.all(offered.map((offer) => chat.respond(answer(offer))));
    const statuses = results.map(({ status }) => status).sort();
    expect(statuses).toEqual(["accepted", "alreadyResolved", "alreadyResolved"]);
    const { emitted, events } = await chat.completed(runId);
    expect(emitted).toEqual([answered]);
    expect(ofType(events, "AGENT_REQUEST_RESOLVED")).toHaveLength(1);

    const late = await chat.listen("sse");
    const { runId: nextId } = await chat.turn("other");
    for (const stream of [...streams, late]) await stream.heardEnd(nextId);
    expect([...streams, late].map(({ frames }) => ofType(frames, type).length)).toEqual([
      1, 1, 1, 0,
    ]);
  });

  it("expires at its deadline, and a late answer is told so", async () => {
    const { chat } = await start(asking(call(30)));
    const { emitted, events } = await chat.turn();
    expect(emitted).toEqual([expired]);
    expect(typesOf(events)).toContain("AGENT_REQUEST_EXPIRED");
    const late = await chat.post("responses", answer(ofType(events, type)[0]));
    expect(late).toMatchObject({ status: 200, body: { status: "timedOut", accepted: false } });
  });

  it("is cancelled by new text, even from an agent that rejects input when busy", async () => {
    const { chat } = await start(asking(call()), { lifecycle: { whenBusy: "reject" } });
    const runId = await chat.send("go");
    const question = await chat.logged(type);
    await chat.turn("other");
    expect((await chat.ended(runId)).emitted).toEqual([overtaken]);
    expect((await chat.respond(answer(question))).status).toBe("cancelled");
  });
});

describe("a question", () => {
  it("takes no answer of another kind, for another id, or from another session", async () => {
    const { chat, open } = await start(PAY);
    const other = open("other");
    await other.turn("other");
    const runId = await chat.send("pay");
    const question = await chat.logged("PERMISSION_REQUEST");
    const wrong = [
      await chat.respond(clarification({ requestId: question.permissionId }, "yes")),
      await chat.respond(permission({ permissionId: "none" }, true)),
      await other.respond(permission(question, true)),
    ];
    expect(wrong.map(({ status }) => status)).toEqual([
      "responseTypeMismatch",
      "notFound",
      "notFound",
    ]);
    await chat.respond(permission(question, false));
    const { emitted, events } = await chat.completed(runId);
    expect(emitted).toEqual([{ approved: false }]);
    expect(typesOf(events)).toContain("PERMISSION_DENIED");
  });

  it("is approved the instant it shows, with megabytes of state", async () => {
    const { chat } = await start(
      stateful(
        {},
        `ctx.state.big = "x".repeat(5_000_000);${report(`ctx.requestPermission({ name: "pay" })`)}`,
      ),
    );
    const { socket, send, heard } = await chat.listen("ws");
    socket.on("message", (data) => {
      const event = JSON.parse(String(data));
      if (event.type === "PERMISSION_REQUEST") send(permission(event, true));
    });
    await chat.send("go");
    expect((await heard("result")).payload).toEqual({ approved: true });
  });

  it("keeps its own answer among identical ones that are answered in reverse", async () => {
    const { chat } = await start(asking(`Promise.all([1, 2, 3].map(() => ctx.ask("Same?")))`));
    const runId = await chat.send("go");
    const asked = async () => ofType(await chat.history(), "CLARIFICATION_REQUEST");
    await expect.poll(asked).toHaveLength(3);
    for (const [index, question] of [...(await asked()).entries()].reverse()) {
      await chat.respond(clarification(question, `answer ${index}`));
    }
    expect((await chat.completed(runId)).emitted).toEqual([["answer 0", "answer 1", "answer 2"]]);
  });

  it("is closed when its turn ends without it, and the next turn works", async () => {
    const { server, chat } = await start(
      asking(`Promise.race([ctx.ask("Well?"), sleep(20).then(() => "late")])`),
    );
    const { emitted, events } = await chat.turn();
    expect(emitted).toEqual(["late"]);
    expect(typesOf(events)).toContain("AGENT_REQUEST_CANCELLED");
    await chat.turn("other");
    expect(server.logs).toEqual([]);
  });

  it("is not cancelled by text that was sent before it was asked", async () => {
    const { chat } = await start(
      agentWith(`
        onInit() { this.ready = new Promise((resolve) => this.on("ready", resolve)); }
        async onMessage(ctx, { text }) { await this.ready; if (text === "go") await ctx.ask("Well?"); }`),
    );
    const runId = await chat.send("go");
    const next = await chat.send("queued");
    await chat.send({ type: "ready" });
    const question = await chat.logged("CLARIFICATION_REQUEST");
    expect((await chat.respond(clarification(question, "yes"))).accepted).toBe(true);
    await chat.completed(runId);
    await chat.completed(next);
  });

  it("is refused, with the cause, when its arguments are wrong", async () => {
    const calls = [
      `ctx.ask(7)`,
      `ctx.requestPermission({})`,
      `ctx.ask("A?", { timeoutMs: -1 })`,
      `ctx.ask("A?", { timeoutMs: 1e20 })`,
    ];
    const { chat } = await start(onMessage(calls.map(report).join("")));
    const causes = [/question/, /name/, /timeoutMs/, /timeoutMs/];
    expect((await chat.turn()).emitted).toEqual(
      causes.map((cause) => expect.stringMatching(cause)),
    );
  });
});

it.each([
  ["allow_always", true],
  ["deny_always", false],
])("remembers %s for one tool, agent and session, across a restart", async (choice, approved) => {
  const server = await serve(agentFolder(PAY), agentFolder(PAY, { id: "second" }));
  const chat = conversation(server);
  const runId = await chat.send("pay");
  await chat.respond(permission(await chat.logged("PERMISSION_REQUEST"), approved, { choice }));
  await chat.completed(runId);
  expect((await chat.turn("pay")).emitted).toMatchObject([{ approved }]);
  await server.restart();
  expect((await chat.turn("pay")).emitted).toMatchObject([{ approved }]);

  for (const [who, tool] of [
    [{}, "refund"],
    [{ agentId: "second" }, "pay"],
    [{ sessionId: "t" }, "pay"],
  ]) {
    const other = conversation(server, who);
    const stream = await other.listen("ws");
    const askingId = await other.send(tool);
    stream.send(permission(await stream.heard("PERMISSION_REQUEST"), true));
    await other.completed(askingId);
  }
});
