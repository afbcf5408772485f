import { generateText, tool } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { BaseAgent, type AgentInput, type Context } from "dormer";
import { z } from "zod";

const weather = tool({ description: "The weather", inputSchema: z.object({ city: z.string() }) });

/** It answers at once, so that only the libraries and the server are timed. */
function modelThatSays(text: string): MockLanguageModelV4 {
  return new MockLanguageModelV4({
    doGenerate: {
      content: [{ type: "text", text }],
      finishReason: { unified: "stop", raw: "stop" },
      usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } },
      warnings: [],
    },
  });
}

export default class Libraries extends BaseAgent {
  override async onMessage(ctx: Context, { text: prompt }: AgentInput): Promise<void> {
    const model = modelThatSays(prompt);
    const { text } = await generateText({ model, prompt, tools: { weather } });
    await ctx.sendMessage(text);
  }
}
