import { describe, expect, it } from "vitest";
import { onMessage } from "../support/server.js";
import { messagesOf, ofType, until } from "../support/wire.js";
import { calling, replying, resultsOf, start, toolThat } from "./fixtures.js";

const PING = `ping: ${toolThat(`() => "pong"`)}`;
const PAY = `pay: ${toolThat(
  `({ amount }) => void console.log("paid", amount)`,
  `description: "Pays", needsApproval: ({ amount = 100 }) => amount > 10`,
)}`;

describe("a tool that needs approval", () => {
  it("runs only once it has it", async () => {
    const { model, chat, asked, decide, printed } = await start(replying(`tools: { ${PAY} }`));
    model.script({ calls: [5, 50].map((amount) => ({ name: "pay", args: { amount } })) });
    const runId = await chat.send("go");
    const question = await asked();
    expect(question).toMatchObject({
      functionName: "pay",
      callId: "call_2",
      description: "Pays",
      arguments: { amount: 50 },
    });
    await chat.logged("TOOL_CALL_RESULT");
    expect(printed()).toEqual(["paid 5"]);
    await decide(question, true);
    await chat.completed(runId);
    expect(printed()).toEqual(["paid 5", "paid 50"]);
  });

  it.each([false, true])(
    "never runs if denied, and the model is told why (restart: %s)",
    async (restarts) => {
      const { server, model, chat, asked, decide, printed } = await start(
        replying(`tools: { ${PAY} }`),
      );
      model.script(calling("pay"));
      const runId = await chat.send("go");
      const question = await asked();
      if (restarts) await server.restart();
      await decide(question, false, { reason: "Too dear." });
      expect(resultsOf(await chat.completed(runId))).toEqual([["pay", "denied"]]);
      expect(model.last.lines.at(-1)).toBe("result: The user did not allow this call. Too dear.");
      expect(model.requests).toHaveLength(2);
      expect(printed()).toEqual([]);
    },
  );

  it("is dropped when the user writes instead, and the model answers only the new text", async () => {
    const { model, chat, asked } = await start(replying(`tools: { ${PAY} }`));
    model.script(calling("pay"));
    const runId = await chat.send("Pay");
    await asked();
    await chat.turn("Forget it");
    expect((await chat.completed(runId)).emitted).toMatchObject([{ finishReason: "cancelled" }]);
    expect(model.requests).toHaveLength(2);
    expect(model.last.lines.at(-1)).toBe("user: Forget it");
  });
});

it("ends a reply when the user writes instead of answering a tool's own question", async () => {
  const which = `{ inputSchema: { type: "object" }, queue: "q", execute: (_, ctx) => ctx.ask("Which?") }`;
  const pay = `{ inputSchema: { type: "object" }, queue: "q", execute: () => console.log("paid") }`;
  const { model, chat, printed } = await start(replying(`tools: { which: ${which}, pay: ${pay} }`));
  model.script(calling("which", "pay"));
  const runId = await chat.send("Pay");
  await chat.logged("CLARIFICATION_REQUEST");
  await chat.turn("Never mind");
  expect((await chat.completed(runId)).emitted).toMatchObject([{ finishReason: "cancelled" }]);
  expect([model.requests.length, printed()]).toEqual([2, []]);
});

it("asks whether to go on at maxSteps", async () => {
  const { model, chat } = await start(replying(`maxSteps: 2, tools: { ${PING} }`));
  model.otherwise = () => calling("ping");
  const tab = await chat.listen("sse");
  const runId = await chat.send("go");
  for (const [step, approved] of [
    [2, true],
    [5, false],
  ]) {
    const isDue = ({ currentIteration }) => currentIteration === step;
    const { continuationId } = await tab.heard("CONTINUATION_REQUEST", isDue);
    expect(model.requests).toHaveLength(step);
    await chat.respond({
      type: "CONTINUATION_RESPONSE",
      continuationId,
      approved,
      extensionAmount: 3,
    });
  }
  expect((await chat.completed(runId)).emitted).toMatchObject([{ finishReason: "max-steps" }]);
  expect(model.requests).toHaveLength(5);
});

describe.each([
  ["a BaseAgent", replying(`tools: { ${PING} }`)],
  [
    "a decorated class",
    `export default class {
      @OnEvent("user_message") async answer(event, ctx) { await ctx.reply({ tools: { ${PING} } }); }
    }`,
  ],
])("steering %s", (_style, source) => {
  const steer = (text) => ({ type: "steer", payload: { text } });

  it("reaches the next model call, which is made even if the reply was about to end", async () => {
    const { model, chat } = await start(source);
    model.script({ ...calling("ping"), then: "hold" }, { text: "Hello.", then: "hold" }, "Salut.");
    const runId = await chat.send("go");
    for (const [index, text] of ["Be quick.", "In French."].entries()) {
      const request = await model.received(index + 1);
      expect(await chat.send(steer(text))).toBe(runId);
      await until(async () => ofType(await chat.history(), "INPUT_JOINED").length > index);
      request.release();
    }
    await chat.completed(runId);
    expect(model.last.lines).toEqual([
      "user: go",
      "call: ping {}",
      "result: pong",
      "user: Be quick.",
      "assistant: Hello.",
      "user: In French.",
    ]);
  });

  it("is the next message when no reply is running", async () => {
    const { model, chat } = await start(source);
    await chat.turn("go");
    await chat.turn(steer("In French."));
    expect(model.last.lines).toEqual(["user: go", "assistant: OK.", "user: In French."]);
  });
});

describe("guidance that a reply has heard", () => {
  async function startSteered() {
    const world = await start(replying(`tools: { ${PAY} }`));
    world.model.script(calling("pay"));
    const runId = await world.chat.send("go");
    const question = await world.asked();
    await world.chat.send({ type: "steer", payload: { text: "Use the card." } });
    await world.chat.logged("INPUT_JOINED");
    return { ...world, runId, question };
  }

  it("outlives a restart, and is said once", async () => {
    const { server, model, chat, decide, runId, question } = await startSteered();
    await server.restart();
    await decide(question, true);
    await chat.completed(runId);
    expect(model.last.lines.slice(2)).toEqual(["result: null", "user: Use the card."]);
  });

  it("stays in the history if the reply is stopped", async () => {
    const { model, chat, runId } = await startSteered();
    await chat.stop();
    await chat.ended(runId);
    await chat.turn("again");
    expect(model.last.lines.slice(3)).toEqual(["user: Use the card.", "user: again"]);
  });
});

it("keeps a steer that arrives just as the reply ends", async () => {
  const linger = "await new Promise((resolve) => setTimeout(resolve, 15));";
  const { model, open } = await start(onMessage(`await ctx.reply(); ${linger}`));
  model.otherwise = ({ lines }) => (lines.length === 1 ? { text: "x", then: "hold" } : "ok");
  for (let round = 0; round < 18; round++) {
    const chat = open(`race${round}`);
    const tab = await chat.listen("ws");
    await chat.send("go");
    await tab.heard("TEXT_DELTA");
    model.last.release();
    for (let tick = 0; tick < round % 6; tick++) await new Promise(setImmediate);
    await chat.send({ type: "steer", payload: { text: "Turn left." } });
    const texts = async () => messagesOf(await chat.history()).map(({ text }) => text);
    await until(async () => (await texts()).at(-1) === "ok");
    expect(await texts()).toEqual(["go", "x", "Turn left.", "ok"]);
    tab.close();
  }
});
