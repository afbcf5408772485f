import { describe, expect, it } from "vitest";
import { agentFolder, onMessage, serve } from "../support/server.js";
import {
  clarification,
  conversation,
  ofType,
  permission,
  request,
  typesOf,
} from "../support/wire.js";
import { agentWith, report, start, stateful } from "./fixtures.js";

const DAY_MS = 86_400_000;
const asking = (call) => onMessage(`if (input.text !== "other") ${report(call)}`);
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

describe("a client tool", () => {
  const LOCATE = asking(`ctx.callClientTool("locate", { precise: true })`);
  const CALL = "CLIENT_TOOL_INVOKE_REQUEST";
  const result = ({ requestId }, fields) => ({
    type: "CLIENT_TOOL_INVOKE_RESPONSE",
    requestId,
    ...fields,
  });
  const HERE = { success: true, content: [{ type: "text", text: "here" }] };

  it("gives the agent its text, its JSON, or its failure", async () => {
    const { chat } = await start(LOCATE);
    const outcomes = [];
    for (const fields of [
      HERE,
      { success: true, content: [{ type: "json", value: [1] }] },
      { success: false, content: [], errorMessage: "No signal." },
    ]) {
      const tab = await chat.listen("sse");
      const runId = await chat.send("go");
      const call = await tab.heard(CALL);
      expect(call).toMatchObject({ toolName: "locate", arguments: { precise: true } });
      await chat.respond(result(call, fields));
      outcomes.push(...(await chat.completed(runId)).emitted);
    }
    expect(outcomes).toEqual(["here", [1], "ClientToolError: No signal."]);
  });

  it.each([
    ["sender", "sender"],
    ["bare", "newest"],
  ])("asked for by the tab %s runs only in %s, and never from history", async (sender, runner) => {
    const { chat } = await start(LOCATE);
    const tabs = {};
    for (const [id, tools] of Object.entries({
      sender: "locate",
      newest: "locate",
      bare: "other",
    })) {
      tabs[id] = await chat.listen("ws", `?responderId=${id}&tools=${tools}`);
    }
    const runId = await chat.send({ text: "go", responderId: sender });
    tabs[runner].send(result(await tabs[runner].heard(CALL), HERE));
    await chat.completed(runId);
    tabs.reloaded = await chat.listen("ws", "?after=0");
    for (const tab of Object.values(tabs)) await tab.heardEnd(runId);
    expect(Object.keys(tabs).filter((id) => ofType(tabs[id].frames, CALL).length > 0)).toEqual([
      runner,
    ]);
  });

  it("waits for a client to connect", async () => {
    const { chat } = await start(LOCATE);
    const runId = await chat.send("go");
    await chat.logged("AGENT_REQUEST_STARTED");
    const tab = await chat.listen("ws");
    tab.send(result(await tab.heard(CALL), HERE));
    expect((await chat.completed(runId)).emitted).toEqual(["here"]);
  });

  it("fails at its deadline when its tab reloads, and is not run again", async () => {
    const { chat } = await start(asking(`ctx.callClientTool("locate", {}, { timeoutMs: 1000 })`));
    const tab = await chat.listen("ws", "?responderId=before&tools=locate");
    const runId = await chat.send("go");
    await tab.heard(CALL);
    tab.close();
    const reloaded = await chat.listen("ws", "?responderId=after&tools=locate&after=0");
    await reloaded.heardEnd(runId);
    expect((await reloaded.heard("result")).payload).toMatch(/^RequestExpiredError.*"locate"/);
    expect(typesOf(reloaded.frames)).not.toContain(CALL);
  });
});

describe("a review", () => {
  const REVIEWED = `export default class {
    @OnEvent("user_message") async text({ payload }, ctx) {
      const timeoutMs = payload.text === "hurry" ? 30 : undefined;
      await ctx.emit("asked", await ctx.requestReview({ role: "finance", name: "refund", arguments: { sum: 5 }, timeoutMs }));
    }
    @OnEvent("review") decided(event, ctx) { return ctx.emit("decided", { from: event.from, ...event.payload }); }
  }`;
  const listed = async (server, query = "") =>
    (await request(`${server.url}/requests${query}`)).body;
  const decide = async (server, id, decision) =>
    (await request(`${server.url}/requests/${id}/decision`, "POST", decision)).body.status;

  it("is listed for its role across a restart, and its one decision arrives as an input", async () => {
    const { server, chat } = await start(REVIEWED);
    const [{ requestId }] = (await chat.turn()).emitted;
    await server.restart();
    const review = { requestId, role: "finance", name: "refund", arguments: { sum: 5 } };
    expect(await listed(server, "?role=finance")).toMatchObject([{ ...review, sessionId: "s" }]);
    expect(await listed(server, "?role=legal")).toEqual([]);
    expect((await chat.respond(permission({ permissionId: requestId }, true))).accepted).toBe(
      false,
    );

    const decision = { approved: true, reason: "Fair." };
    const statuses = await Promise.all([1, 2].map(() => decide(server, requestId, decision)));
    expect(statuses.sort()).toEqual(["accepted", "alreadyResolved"]);
    expect((await chat.logged("decided")).payload).toEqual({
      ...review,
      ...decision,
      from: "operator",
      expired: false,
    });
    expect(await listed(server)).toEqual([]);
    expect(await decide(server, requestId, { approved: false })).toBe("alreadyResolved");
    expect(await chat.get("runs")).toHaveLength(2);
  });

  it("counts as refused at its deadline", async () => {
    const { server, chat } = await start(REVIEWED);
    const [{ requestId }] = (await chat.turn("hurry")).emitted;
    expect((await chat.logged("decided")).payload).toMatchObject({
      approved: false,
      expired: true,
    });
    expect(await listed(server)).toEqual([]);
    expect(await decide(server, requestId, { approved: true })).toBe("timedOut");
  });

  it("goes with its session", async () => {
    const { server, chat } = await start(REVIEWED);
    const [{ requestId }] = (await chat.turn()).emitted;
    await request(`${server.url}/sessions/s`, "DELETE");
    expect(await listed(server)).toEqual([]);
    expect(await decide(server, requestId, { approved: true })).toBe("notFound");
  });
});
