import { describe, expect, it } from "vitest";
import { onMessage } from "../support/server.js";
import { until } from "../support/wire.js";
import { evaluating, start } from "./fixtures.js";

const USAGE = { inputTokens: 10, outputTokens: 5, totalTokens: 15 };
const ZOD = `import { z } from "zod";`;
const PNG = Buffer.from("89504e470d0a1a0a", "hex");

/** Emits each chunk, and then any error's name. */
const streaming = (input, afterChunk = "") =>
  onMessage(`
    try {
      for await (const chunk of ctx.models.anthropic.stream(${input})) {
        await ctx.emit("chunk", chunk);
        ${afterChunk}
      }
    } catch (error) { await ctx.emit("error", error.name); }`);

describe("infer", () => {
  it("returns text, reasoning, tool calls and usage, and runs no tool", async () => {
    const { model, result, printed } = await start(
      ZOD +
        evaluating(`ctx.models.anthropic.infer({
          system: "Be brief.", prompt: "Hi", temperature: 0.5, maxOutputTokens: 50,
          tools: { find: { inputSchema: z.object({ id: z.number() }), execute: console.log } },
        })`),
    );
    model.script({ reasoning: "Hm.", text: "Wait.", calls: [{ name: "find", args: { id: 1 } }] });
    expect(await result()).toEqual({
      text: "Wait.",
      reasoning: "Hm.",
      toolCalls: [{ callId: "call_1", name: "find", arguments: { id: 1 } }],
      finishReason: "tool-calls",
      usage: USAGE,
    });
    expect(model.last.lines).toEqual(["system: Be brief.", "user: Hi"]);
    expect(model.last.body).toMatchObject({
      temperature: 0.5,
      max_tokens: 50,
      tools: [{ input_schema: { required: ["id"] } }],
    });
    expect(printed()).toEqual([]);
  });

  it("returns an object that matches the schema, or says why not", async () => {
    const schema = `z.strictObject({ city: z.string().transform((name) => name.toUpperCase()) })`;
    const infer = `ctx.models[input.text].infer({ prompt: "Where?", schema: ${schema} })`;
    const { model, result } = await start(
      ZOD + evaluating(`${infer}.then(({ object }) => object)`),
    );
    model.script('{"city":"Oslo"}', '```json\n{"city":"Rome"}\n```\n', '{"city":1}', {
      refuses: true,
    });
    expect(await result("chat")).toEqual({ city: "OSLO" });
    expect(model.last.body.response_format.json_schema.schema.required).toEqual(["city"]);
    expect(await result("local")).toEqual({ city: "ROME" });
    expect(await result("google")).toMatch(/^ModelOutputError: .*schema\. city: /);
    expect(await result("anthropic")).toMatch(/^ModelOutputError: .*"content-filter".*not JSON/);
  });

  it("meets OpenAI's strict rules for a plain zod object, or does not claim to", async () => {
    const infer = `ctx.models.chat.infer({ prompt: "Where?", schema: z.object({
      city: z.string(), ...(input.text === "optional" && { zip: z.string().optional() }),
    }) })`;
    const { model, chat } = await start(ZOD + evaluating(infer));
    await chat.turn("required");
    expect(model.last.body.response_format.json_schema).toMatchObject({
      strict: true,
      schema: { additionalProperties: false },
    });
    await chat.turn("optional");
    expect(model.last.body.response_format.json_schema.strict).toBe(false);
  });

  it("takes images as bytes, data URLs and links, and the history with its files", async () => {
    const { model, chat, upload } = await start(
      evaluating(`ctx.models.chat.infer({ messages: [...(await ctx.history()), { role: "user", content: [
        { type: "image", image: new Uint8Array([${[...PNG]}]) },
        { type: "image", image: "data:image/gif;base64,R0lGODlh" },
        { type: "image", image: new URL(input.text) },
      ] }] })`),
    );
    const link = `${model.url}/cat.png`;
    await chat.turn({ text: link, attachments: [await upload("a.png", "image/png", PNG)] });
    const png = `file: data:image/png;base64,${PNG.toString("base64")}`;
    expect(model.last.lines).toEqual([
      `user: ${link}`,
      expect.stringContaining('[Attached: "a.png", image/png, 8 bytes'),
      png,
      png,
      "file: data:image/gif;base64,R0lGODlh",
      `file: ${link}`,
    ]);
  });

  it("is made again if its response is cut, and both calls are recorded", async () => {
    const { model, result, ended } = await start(
      evaluating(`ctx.models.chat.infer({ prompt: "Hi" })`),
    );
    model.script({ text: "Lost", then: "reset" }, "Kept");
    expect(await result()).toMatchObject({ text: "Kept" });
    expect(await ended(2)).toMatchObject([
      { status: "failed", estimated: true },
      { status: "completed", estimated: false },
    ]);
  });

  it("says what is wrong with a call, before any request", async () => {
    const { model, result } = await start(
      evaluating(`({
        alias: () => ctx.models[input.text].infer({ prompt: "Hi" }),
        input: () => ctx.models.chat.infer("Hi"),
        tool: () => ctx.models.chat.infer({ prompt: "Hi", tools: { find: {} } }),
        embed: () => ctx.models.anthropic.embed("Hi"),
      })[input.text]()`),
    );
    expect(await result("alias")).toMatch(/no model "alias".*declares: anthropic, chat/);
    expect(await result("input")).toContain("either { prompt } or { messages }");
    expect(await result("tool")).toContain('"find" needs an inputSchema');
    expect(await result("embed")).toMatch(/^ModelError: anthropic.*embedding/);
    expect(model.requests).toEqual([]);
  });
});

describe("stream", () => {
  it("yields chunks as they come, and then the whole output", async () => {
    const { model, chat } = await start(streaming(`{ prompt: "Hi" }`));
    model.script({ reasoning: "Hm.", text: "One two", calls: [{ name: "find" }], then: "hold" });
    const runId = await chat.send("go");
    await chat.logged("chunk", ({ payload }) => payload.text === "two");
    model.last.release();
    const call = { callId: "call_1", name: "find", arguments: {} };
    expect((await chat.completed(runId)).emitted).toMatchObject([
      { type: "reasoning", text: "Hm." },
      { type: "text", text: "One " },
      { type: "text", text: "two" },
      { type: "tool-call", ...call },
      { type: "finish", text: "One two", reasoning: "Hm.", toolCalls: [call], usage: USAGE },
    ]);
  });

  it("starts over if cut before its first chunk, and throws if cut after", async () => {
    const { model, chat } = await start(streaming(`{ prompt: "Hi" }`));
    model.script({ then: "end" }, { text: "Half", then: "end" });
    const { emitted } = await chat.turn();
    expect(emitted).toEqual([{ type: "text", text: "Half" }, "StreamInterruptedError"]);
    expect(model.requests).toHaveLength(2);
  });

  it("ends the provider's request when the loop is left", async () => {
    const { model, chat, ended } = await start(streaming(`{ prompt: "Hi" }`, "break;"));
    model.script({ text: "One two", then: "hold" });
    await chat.turn();
    await until(() => model.last.wasCut);
    expect(await ended(1)).toMatchObject([{ status: "stopped", estimated: true }]);
  });
});

describe("embed", () => {
  it("takes one text, none, or more than the provider does at once", async () => {
    const { model, result, ended } = await start(
      evaluating(`Promise.all([
        await ctx.models.embedder.embed("four"),
        await ctx.models.embedder.embed([]),
        ctx.models.embedder.embed(Array.from({ length: 2050 }, (_, n) => "x".repeat(n % 3 + 1))),
      ])`),
    );
    const many = Array.from({ length: 2050 }, (_, n) => [(n % 3) + 1]);
    expect(await result()).toEqual([[4], [], many]);
    expect(model.requests.map(({ body }) => body.input.length)).toEqual([1, 2048, 2]);
    expect((await ended(3)).map(({ inputTokens }) => inputTokens)).toEqual([1, 2048, 2]);
  });
});
