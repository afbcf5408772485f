import { BaseAgent, tool, type Context } from "dormer";
import { z } from "zod";

const tools = {
  remember: tool({
    description: "Keep a fact about the user, for this conversation and later ones.",
    inputSchema: z.object({ fact: z.string() }),
    execute: ({ fact }, ctx) =>
      ctx.cubby("memory").exec("INSERT INTO facts (fact) VALUES (?)", [fact]),
  }),
  recall: tool({
    description: "List the facts kept about the user.",
    inputSchema: z.object({}),
    execute: (_, ctx) => ctx.cubby("memory").query("SELECT id, fact FROM facts"),
  }),
  forget: tool({
    description: "Delete a fact for good.",
    inputSchema: z.object({ id: z.int() }),
    // The turn waits for the user's answer, through restarts if need be.
    needsApproval: true,
    execute: ({ id }, ctx) => ctx.cubby("memory").exec("DELETE FROM facts WHERE id = ?", [id]),
  }),
  // With no `execute`, it runs in the user's client: client.tools.register("local_time", …).
  local_time: tool({ description: "Read the user's clock.", inputSchema: z.object({}) }),
};

export default class Assistant extends BaseAgent {
  async onMessage(ctx: Context) {
    await ctx.reply({ system: "You are a brief, helpful assistant with a memory.", tools });
  }
}
