import { describe, expect, it } from "vitest";
import { API_KEY } from "../support/model-server.js";
import { ofType } from "../support/wire.js";
import { MODELS, replying, speakResponses, start } from "./fixtures.js";

const ADD = `add: {
  description: "Adds",
  inputSchema: { type: "object", properties: { a: { type: "number" } }, required: ["a"] },
  execute: ({ a }) => ({ sum: a + 1 }),
}`;

async function startOn(protocol) {
  const llm = MODELS[protocol] ?? "openai/gpt-5";
  const world = await start(replying(`system: "Be brief.", tools: { ${ADD} }`), {
    models: { llm },
  });
  if (protocol === "responses") speakResponses(world.model);
  return world;
}

describe.each(["anthropic", "chat", "responses", "google", "local"])("over %s", (protocol) => {
  it("a reply calls a tool, answers, and leaves a history that is accepted again", async () => {
    const { model, chat, result } = await startOn(protocol);
    const call = { name: "add", args: { a: 1 } };
    model.script({ reasoning: "I must add.", text: "Let me see.", calls: [call] }, "It is 2.");
    expect(await result("1 + 1?")).toEqual({
      text: "It is 2.",
      finishReason: "stop",
      usage: { inputTokens: 20, outputTokens: 10, totalTokens: 30 },
    });

    await chat.turn("Thanks.");
    const signs = protocol === "anthropic" || protocol === "responses";
    expect(model.last.lines).toEqual([
      "system: Be brief.",
      "user: 1 + 1?",
      ...(signs ? ["reasoning: I must add."] : []),
      "assistant: Let me see.",
      'call: add {"a":1}',
      'result: {"sum":2}',
      "assistant: It is 2.",
      "user: Thanks.",
    ]);
    expect(model.last.tools).toEqual(["add"]);
    expect(Object.values(model.last.headers).join()).toContain(API_KEY);
  });

  it("a stream that ends early is taken back and made again, and a refusal is not", async () => {
    const { model, chat } = await startOn(protocol);
    model.script({ text: "The first try", then: "end" }, "The second try.", { refuses: true });
    const cut = await chat.turn();
    expect(cut.said).toEqual(["The second try."]);
    expect(ofType(cut.events, "MODEL_CALL_RETRY")).toHaveLength(1);

    const refused = await chat.turn();
    expect(refused.emitted).toMatchObject([{ text: "", finishReason: "content-filter" }]);
    expect((await chat.turn()).said).toEqual(["OK."]);
    expect(model.requests).toHaveLength(4);
  });
});

describe.each(["anthropic", "chat", "responses"])("over %s", (protocol) => {
  it("a broken connection and an error in mid-stream run no half-finished call", async () => {
    const { model, chat } = await startOn(protocol);
    const calls = [{ name: "add", args: { a: 1 } }];
    model.script({ reasoning: "Hm", text: "One", calls, then: "reset" }, "Two.");
    model.script({ text: "Three", calls, then: "error" }, "Four.");
    expect((await chat.turn("a")).said).toEqual(["Two."]);
    expect((await chat.turn("b")).said).toEqual(["Four."]);
    expect(model.last.lines.slice(1)).toEqual(["user: a", "assistant: Two.", "user: b"]);
  });

  it("malformed tool calls are answered with what was wrong", async () => {
    const { model, chat } = await startOn(protocol);
    const malformed = ['{"a": 1', "[1]", '{"a":"one"}'].map((args) => ({ name: "add", args }));
    model.script({ calls: [...malformed, { name: "no.such tool", id: "odd id!" }] });
    await chat.turn();
    expect(model.last.lines.slice(-4)).toEqual([
      expect.stringContaining("not valid. They are not JSON"),
      expect.stringContaining("not valid. They must be a JSON object"),
      expect.stringMatching(/not valid\. a: .*number/),
      expect.stringContaining("There is no tool named no_such_tool"),
    ]);
  });

  it("an overflow that is reported inside the stream is not tried again as it was", async () => {
    const { model, chat } = await startOn(protocol);
    await chat.turn("word ".repeat(200));
    model.script({ then: "error", error: "Your input exceeds the context window." }, "Notes.");
    await chat.turn("next");
    expect(model.last.lines[1]).toBe("user: [Notes on the conversation so far]\nNotes.");
  });
});
