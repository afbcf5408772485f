import { describe, expect, it } from "vitest";
import { onMessage } from "../support/server.js";
import { ofType, until } from "../support/wire.js";
import { evaluating, replying, start, startKillable } from "./fixtures.js";

const IMPORTS = `
  import { generateObject, generateText, jsonSchema, isStepCount, streamText, tool } from "ai";
  import { z } from "zod";`;

describe("code written for the AI SDK", () => {
  it("runs unchanged across a crash, and pays for each call once", async () => {
    const { server, model, chat, asked, decide, records } = await startKillable(
      IMPORTS +
        onMessage(`
          const model = ctx.models.anthropic.languageModel;
          const double = tool({ inputSchema: z.object({ n: z.number() }), execute: ({ n }) => n * 2 });
          const loop = { model, tools: { double }, stopWhen: isStepCount(3) };
          const generated = await generateText({ ...loop, prompt: "Twice 2?" });
          const streamed = streamText({ ...loop, messages: [
            { role: "user", content: "Twice 2?" },
            ...generated.responseMessages,
            { role: "user", content: "Twice 3?" },
          ] });
          const message = await ctx.sendMessage();
          for await (const text of streamed.textStream) await message.streamToken(text);
          const { object } = await generateObject({ model, prompt: "JSON", schema: z.object({ n: z.number() }) });
          await ctx.requestPermission({ name: "finish" });
          await ctx.emit("result", [generated.text, (await streamed.usage).totalTokens, object]);`),
    );
    const double = (n) => ({ reasoning: `Double ${n}.`, calls: [{ name: "double", args: { n } }] });
    model.script(double(2), "It is 4.", double(3), "It is 6.", '{"n":6}');
    const runId = await chat.send("go");
    await asked();
    await server.crash();
    await decide(await asked(), true);

    const { said, emitted, events } = await chat.completed(runId);
    expect(said).toEqual(["It is 6."]);
    expect(emitted).toEqual([["It is 4.", 30, { n: 6 }]]);
    expect(model.requests).toHaveLength(5);
    expect(model.requests[3].lines).toContain("reasoning: Double 3.");
    expect(await records()).toHaveLength(5);
    expect(ofType(events, "MESSAGE_TURN_FINISHED")[0].usage.totalTokenCount).toBe(75);
  });

  it("can abort a call that is waiting for the provider", async () => {
    const { model, chat, result } = await start(
      IMPORTS +
        evaluating(`(async () => {
          const controller = new AbortController();
          this.on("abort", () => controller.abort());
          const options = { model: ctx.models.chat.languageModel, prompt: "Hi", abortSignal: controller.signal };
          if (input.text === "generate") return generateText(options);
          for await (const text of streamText(options).textStream) await ctx.emit("text", text);
        })()`),
    );
    model.otherwise = () => ({ text: "Hello", then: "hold" });
    const generating = result("generate");
    await model.received();
    await chat.send({ type: "abort" });
    expect(await generating).toMatch(/^AbortError/);

    const runId = await chat.send("stream");
    await chat.logged("text");
    await chat.send({ type: "abort" });
    await chat.completed(runId);
    await until(() => model.last.wasCut);
  });

  it("shows the model its files, and those of a tool's result, however the model is called", async () => {
    const { model, chat } = await start(
      IMPORTS +
        onMessage(`
          const png = { type: "file", mediaType: "image/png", data: { type: "data", data: new Uint8Array([80, 78, 71]) } };
          const link = { ...png, data: { type: "url", url: new URL("https://example.com/a.png") } };
          const messages = [{ role: "user", content: [png, link] }];
          const look = tool({
            description: () => "Looks.",
            inputSchema: z.object({}),
            execute: () => "seen",
            toModelOutput: () => ({ type: "content", value: [png] }),
          });
          const model = ctx.models.anthropic.languageModel;
          if (input.text === "reply") await ctx.reply({ model: "anthropic", messages, tools: { look } });
          else await generateText({ model, messages, tools: { look }, stopWhen: isStepCount(2) });`),
    );
    const png = {
      type: "image",
      source: { type: "base64", media_type: "image/png", data: "UE5H" },
    };
    const link = { type: "image", source: { type: "url", url: "https://example.com/a.png" } };
    for (const way of ["reply", "generateText"]) {
      model.script({ calls: [{ name: "look" }] }, "A picture.");
      await chat.turn(way);
      const { messages, tools } = model.last.body;
      expect(tools).toMatchObject([{ name: "look", description: "Looks." }]);
      expect(messages[0].content).toMatchObject([png, link]);
      expect(messages.at(-1).content).toMatchObject([{ type: "tool_result", content: [png] }]);
    }
  });

  it("gives its tools to ctx.reply as they are", async () => {
    const { model, chat } = await start(
      IMPORTS +
        replying(`tools: {
          zod: tool({
            inputSchema: z.object({ n: z.number().min(1), by: z.number().default(2) }),
            execute: async ({ n, by }, { toolCallId, abortSignal }) =>
              [n * by, toolCallId, abortSignal.aborted],
          }),
          json: tool({
            inputSchema: jsonSchema({ type: "object", required: ["id"], properties: { id: {} } }),
            async *execute() { yield "working"; yield "done"; },
            toModelOutput: ({ output }) => ({ type: "text", value: output.toUpperCase() }),
          }),
        }`),
    );
    const calls = [{ n: 2 }, { n: 0 }].map((args) => ({ name: "zod", args }));
    model.script({ calls: [...calls, { name: "json", args: { id: 1 } }, { name: "json" }] });
    await chat.turn();
    expect(model.last.lines.slice(-4)).toEqual([
      'result: [4,"call_1",false]',
      expect.stringMatching(/not valid\. n: Too small/),
      "result: DONE",
      expect.stringMatching(/not valid\. id: /),
    ]);
  });
});
