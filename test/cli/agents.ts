/** Agents for the CLI's tests, and a quick way to talk to one. */
import { AgentClient } from "../../src/client/index.js";
import { agentFolder, onMessage } from "../support/server.js";

/** Counts its turns, and replies with this word and the count. */
export function counter(word, folder = undefined, config = {}) {
  const body = `ctx.state.n = (ctx.state.n ?? 0) + 1; await ctx.sendMessage("${word} " + ctx.state.n);`;
  return agentFolder(onMessage(body), config, folder);
}

export function chatWith(url, agentId = "agent") {
  return new AgentClient(url).chat.session({ agentId, sessionId: "s1" });
}

export async function transcript(url) {
  const messages = await new AgentClient(url).getBranchMessages("s1", "main");
  return messages.map((message) => message.text);
}

/** Takes a turn in the session `s1`, and gives the last message. */
export async function say(url, text = "hi", agentId = "agent") {
  const chat = chatWith(url, agentId);
  await chat.waitForRun((await chat.submitText(text)).runtimeRunId);
  return (await transcript(url)).at(-1);
}
