/** A real server behind a faulty proxy, and tabs that talk to it. */
import { onTestFinished } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { agentFolder, serve } from "../support/server.js";
import { record } from "./fixtures.js";
import { faultyProxy } from "./proxy.js";

export const IDS = { agentId: "agent", sessionId: "s 1/é", branchId: "main" };

/** An agent that shares a count of its turns, with this `onMessage` body and other members. */
export const counting = (body, members = "") => `
  class State extends DeltaState {
    static shared = ["count"];
    defaults() { return { count: 0, secret: "hidden" }; }
  }
  export default class extends BaseAgent {
    static State = State;
    async onMessage(ctx, input) { ctx.state.count += 1; ${body} }
    ${members}
  }`;

export async function realServer(transport, source, config?) {
  const server = await serve(agentFolder(source, config));
  const proxy = await faultyProxy(server.url);

  async function openTab(tools = {}, watchOptions?) {
    const client = new AgentClient({ baseUrl: proxy.url, transport });
    for (const [name, handler] of Object.entries(tools)) client.tools.register(name, handler);
    const heard = record(client);
    const chat = client.chat.session(IDS);
    onTestFinished(() => chat.dispose());
    const conversation = await chat.watch(watchOptions);
    const say = async (text) => chat.waitForRun((await chat.submitText(text)).runtimeRunId);
    return { client, chat, conversation, heard, say };
  }

  return { server, proxy, openTab };
}

/** All that a page would show. */
export function pageOf({ messages, state, status, requests, error, sequenceNumber }) {
  return { messages, state, status, requests, error, sequenceNumber };
}
