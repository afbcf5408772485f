/** `dormer chat`: finds the agent, opens the session, and says how to come back to it. */
import { AgentClient, AgentError } from "../../client/index.js";
import { commandLine } from "../installation.js";
import { urlArguments } from "../options.js";
import { printLine } from "../terminal.js";
import { Dialogue } from "./dialogue.js";
import { Screen } from "./screen.js";

const HISTORY_EVENTS = 300;

export interface ChatOptions {
  url: string;
  key?: string;
  session?: string;
  json?: boolean;
}

/** Resolves with the exit code. */
export async function runChat(words: string[], options: ChatOptions): Promise<number> {
  const { url, key, session: sessionId = crypto.randomUUID().slice(-12), json = false } = options;
  const client = new AgentClient({ baseUrl: url, token: key });
  const { agentId, message } = chooseAgent(await listAgentIds(client, url), words, url);
  const chat = client.chat.session({ agentId, sessionId });
  const conversation = await chat.watch({ limit: HISTORY_EVENTS });

  const screen = new Screen(agentId, json);
  const dialogue = new Dialogue(client, chat, conversation, screen, message);
  if (dialogue.isInteractive) {
    const keys = "Ctrl-C stops a reply; when there is none, it exits.";
    screen.note(`Talking to ${agentId}, in session ${sessionId}. ${keys}`);
  }
  if (message === undefined) screen.showHistory(conversation.messages);

  try {
    return await dialogue.run();
  } finally {
    screen.endLine();
    const { messages, status } = conversation;
    const isNews = dialogue.isInteractive || options.session === undefined || status !== "idle";
    if (isNews && messages.length > 0) {
      const resume = commandLine("chat", agentId, "--session", sessionId, ...urlArguments(url));
      printLine(process.stderr, `To carry on: ${resume}`, "dim");
    }
  }
}

async function listAgentIds(client: AgentClient, url: string): Promise<string[]> {
  try {
    return (await client.listAgents()).map(({ id }) => id);
  } catch (error) {
    if (!(error instanceof AgentError)) throw error;
    const message =
      error.isUnauthorized() || error.isForbidden()
        ? `${url} refused: ${error.message}\nIf it needs a key, give --key or set DORMER_KEY.`
        : `No Dormer server answers at ${url}. Name yours with --url, or start one:\n` +
          `  ${commandLine("dev")}`;
    throw new Error(message, { cause: error });
  }
}

/** The first word is the agent's id if there is such an agent, and else starts the message. */
function chooseAgent(
  ids: string[],
  words: string[],
  url: string,
): { agentId: string; message?: string } {
  const named = ids.find((id) => id === words[0]);
  const agentId = named ?? (ids.length === 1 ? ids[0] : undefined);
  if (agentId !== undefined) {
    const rest = named === undefined ? words : words.slice(1);
    return { agentId, message: rest.length > 0 ? rest.join(" ") : undefined };
  }
  if (ids.length === 0) {
    throw new Error(`The server at ${url} has no agent running. Its own output says why.`);
  }
  const problem = words[0] === undefined ? "Name an agent" : `There is no agent "${words[0]}"`;
  const choices = ids.map((id) => `  ${commandLine("chat", id, ...urlArguments(url))}`);
  throw new Error([`${problem}. Try one of:`, ...choices].join("\n"));
}
