import { agentFolder, onMessage, serve } from "../support/server.js";
import { conversation, until } from "../support/wire.js";

/** A server with one agent, and a conversation with it. `open` starts another. */
export async function start(source, config?, serveAgent = serve) {
  const server = await serveAgent(agentFolder(source, config));
  const open = (sessionId) => conversation(server, { sessionId });
  /** What the agent has written with `console.log`. */
  const printed = () => server.logs.filter(({ level }) => level === "info").map(({ text }) => text);
  const hasPrinted = (text, count = 1) =>
    until(
      () => printed().filter((line) => line === text).length >= count,
      () => `"${text}" in ${JSON.stringify(server.logs.map((line) => line.text))}`,
    );
  return { server, chat: open("s"), open, printed, hasPrinted };
}

/** The source of an agent with this state. `statics` are members of its state's class. */
export function stateful({ defaults = "{ count: 0 }", statics = "", members = "" }, body) {
  return `
    class State extends DeltaState { ${statics}; defaults() { return ${defaults}; } }
    export default class extends BaseAgent {
      static State = State;
      ${members};
      async onMessage(ctx, input) { ${body} }
    }`;
}

/** The source of a `BaseAgent` with these members. */
export const agentWith = (members) => `export default class extends BaseAgent { ${members} }`;

/** Agent code that emits the value of an expression, or the name and message of what it throws. */
export const report = (expression) => `
  await ctx.emit("result", await (async () => ${expression})().catch(
    (error) => error.name + ": " + error.message));`;

export const ECHO = agentWith(`async onMessage(ctx, { text }) { await ctx.sendMessage(text); }`);

/** Echoes, but on the text "hold" only after the service has been released. */
export const holding = (service, members = "") =>
  agentWith(`${members};
    async onMessage(ctx, { text }) {
      if (text === "hold") await fetch("${service.url}/hold");
      await ctx.sendMessage(text);
    }`);

/** Reports the outcome of this call, for any text but "other". */
export const asking = (call) => onMessage(`if (input.text !== "other") ${report(call)}`);
