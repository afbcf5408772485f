import { expect } from "vitest";
import { serve } from "../support/server.js";
import { conversation, messagesOf, request } from "../support/wire.js";
import { ADD, LIST, withCubbies } from "./cubbies-support.js";

/** It notes each text in its state and its cubby, and answers with what both hold. */
const NOTE_TAKER = `
  class Notes extends DeltaState {
    static shared = ["notes"];
    defaults() { return { notes: [] }; }
  }
  export default class extends BaseAgent {
    static State = Notes;
    async onMessage(ctx, { text }) {
      ctx.state.notes.push(text);
      await ctx.cubby("branch").exec("${ADD}", [text]);
      const rows = await ctx.cubby("branch").query("${LIST}");
      const reply = await ctx.sendMessage(ctx.state.notes + " = " + rows.map((row) => row.text));
      if (text === "wait") {
        await ctx.schedule("later", { in: "1h" });
        await ctx.requestPermission({ name: "go on" });
      }
      if (text === "overlap") await ctx.sendMessage("aside");
      if (text === "wait" || text === "overlap") await reply.streamToken("!");
      if (text === "twice") await ctx.sendMessage("again");
    }
    @OnEvent("poke") poked(_event, ctx) { return ctx.sendMessage("poked"); }
  }`;

export function branchOn(server, branchId) {
  const chat = conversation(server, { branchId });
  const messages = async () => messagesOf(await chat.history());
  const url = () => `${server.url}/sessions/s/branches/${branchId}`;

  /** `where` is "fromMessageId" or "beforeMessageId". Waits for a turn that is sent again. */
  async function fork(newBranchId, where, index, rest = {}) {
    const { id } = (await messages()).at(index);
    const { status, body } = await chat.post("fork", { newBranchId, [where]: id, ...rest });
    expect({ status, body }).toMatchObject({ status: 201 });
    const made = Object.assign(branchOn(server, newBranchId), { body });
    if (body.runtimeRunId) await made.completed(body.runtimeRunId);
    return made;
  }

  return {
    ...chat,
    messages,
    texts: async () => (await messages()).map(({ text }) => text),
    say: async (text) => (await chat.turn(text)).said.join(),
    call: (method, route = "", body?) => request(url() + route, method, body),
    forkAfter: (id, index, rest?) => fork(id, "fromMessageId", index, rest),
    forkBefore: (id, index, rest?) => fork(id, "beforeMessageId", index, rest),
  };
}

export async function chatOf(...texts) {
  const server = await serve(withCubbies(NOTE_TAKER));
  const main = branchOn(server, "main");
  for (const text of texts) await main.say(text);
  return { server, main };
}
