import { expect, it } from "vitest";
import { typeErrors } from "../docs/type-check.js";

const SOURCE = `
import { generateText, jsonSchema, tool as aiTool } from "ai";
import type { ModelMessage } from "ai";
import { type Context, tool } from "dormer";
import { z } from "zod";

const own = tool({
  inputSchema: z.object({ city: z.string(), days: z.number().default(1) }),
  needsApproval: ({ days }) => days > 7,
  execute({ city, days }, ctx) {
    // @ts-expect-error The arguments have the schema's type.
    city.toFixed();
    return [days.toFixed(), ctx.toolCallId, ctx.session.id];
  },
});
const plain = tool({ inputSchema: { type: "object" }, execute: ({ anything }) => anything });
const theirs = aiTool({
  inputSchema: z.object({ id: z.number() }),
  needsApproval: true,
  execute: async ({ id }, { toolCallId }) => ({ id, toolCallId }),
});
const theirsInJson = aiTool({ inputSchema: jsonSchema<{ id: number }>({}), execute: ({ id }) => id });

export async function use(ctx: Context, messages: ModelMessage[]) {
  const { llm } = ctx.models;
  const { text }: { text: string } = await ctx.reply({ tools: { own, plain, theirs, theirsInJson } });
  // @ts-expect-error A tool has a schema.
  await ctx.reply({ tools: { bare: { execute: () => 1 } } });

  const { object } = await llm.infer({ messages, schema: z.object({ count: z.number() }) });
  object.count.toFixed();
  // @ts-expect-error The object has the schema's type.
  object.total;

  for await (const chunk of llm.stream({ messages: await ctx.history() })) {
    if (chunk.type === "finish") chunk.usage.totalTokens.toFixed();
  }
  const one: number[] = await llm.embed(text);
  const many: number[][] = await llm.embed([text]);
  await generateText({ model: llm.languageModel, tools: { theirs }, prompt: text });
  return [one, many];
}`;

it("types tools and objects by their schemas, and fits the AI SDK both ways", () => {
  expect(typeErrors({ "agent.ts": SOURCE })).toEqual([]);
});
