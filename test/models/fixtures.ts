import { symlinkSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished, vi } from "vitest";
import { PROVIDERS } from "../../src/protocol/providers.js";
import { serveKillable } from "../support/killable.js";
import { modelServer } from "../support/model-server.js";
import { freePort } from "../support/ports.js";
import { agentFolder, onMessage, scratchFolder } from "../support/server.js";
import { startOnStore } from "../support/stores.js";
import { conversation, ofType, permission, request, until } from "../support/wire.js";

const PACKAGES = fileURLToPath(new URL("../../node_modules", import.meta.url));

/** Agents have a model for each protocol. `ctx.reply` takes the first unless told otherwise. */
export const MODELS = {
  anthropic: "anthropic/claude-sonnet-4-5",
  chat: "openai/gpt-4o",
  google: "google/gemini-2.5-flash",
  local: "ollama/library/llama3",
  embedder: "openai/text-embedding-3-small",
};

/** An agent that replies with these options, and emits the result. */
export const replying = (options = "") =>
  onMessage(`await ctx.emit("result", await ctx.reply({ ${options} }));`);

/** An agent that emits the value of this expression, or else the error. */
export const evaluating = (expression) =>
  onMessage(`
    try { await ctx.emit("result", await (${expression})); }
    catch (error) { await ctx.emit("result", error.name + ": " + error.message); }`);

export const calling = (...names) => ({ calls: names.map((name) => ({ name })) });

/** The source of a tool that takes any object. */
export const toolThat = (execute, rest = "") =>
  `{ inputSchema: { type: "object" }, execute: ${execute}, ${rest} }`;

/** A server in this process, with one agent whose models are all the mock. */
export async function start(source, config = {}) {
  const model = await modelServer();
  const options = {
    data: scratchFolder(),
    agents: [folderOf(source, config)],
    env: () => model.env,
  };
  const logs = [];
  const port = await freePort();
  const launch = () => startOnStore({ ...options, port, onLog: (line) => logs.push(line) });
  let running = await launch();
  onTestFinished(() => running.close());
  const { url } = running;
  async function restart() {
    await running.close();
    running = await launch();
  }
  return withHelpers({ url, logs, restart }, model);
}

/** The same in a process of its own, which `server.crash()` kills with SIGKILL and starts again. */
export async function startKillable(source, config = {}) {
  const model = await modelServer();
  for (const [name, value] of Object.entries(model.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return withHelpers(await serveKillable(folderOf(source, config)), model);
}

/** Responses is spoken only to OpenAI's default address, so that address becomes the mock's. */
export function speakResponses(model) {
  const { defaultUrl } = PROVIDERS.openai;
  PROVIDERS.openai.defaultUrl = `${model.url}/v1`;
  onTestFinished(() => void (PROVIDERS.openai.defaultUrl = defaultUrl));
  delete model.env.OPENAI_BASE_URL;
}

/** Each tool result of a run, as the model's tool and how it ended. */
export function resultsOf({ events }) {
  return ofType(events, "TOOL_CALL_RESULT").map(({ name, result }) => [name, result.resultType]);
}

function folderOf(source, config) {
  const folder = agentFolder(source, { models: MODELS, ...config });
  symlinkSync(PACKAGES, path.join(folder, "node_modules"));
  return folder;
}

function withHelpers(server, model) {
  const chat = conversation(server);
  const api = async (route, method?, body?) =>
    (await request(server.url + route, method, body)).body;
  const records = async () => (await api("/usage/calls")).reverse();
  return {
    ...{ server, model, chat, api, records },
    open: (sessionId) => conversation(server, { sessionId }),
    printed: () => server.logs.filter(({ level }) => level === "info").map(({ text }) => text),

    /** The first thing that a whole turn emits. */
    result: async (input?) => (await chat.turn(input)).emitted[0],

    /** The usage records, oldest first, once this many have ended. */
    ended: (count) =>
      until(async () => {
        const all = await records();
        return all.filter(({ status }) => status !== "started").length >= count && all;
      }),

    /** What a client that connects now is asked. */
    asked: async (type = "PERMISSION_REQUEST") => (await chat.listen("sse")).heard(type),
    decide: (question, approved, rest?) => chat.respond(permission(question, approved, rest)),

    async upload(name, type, content) {
      await chat.listen("sse");
      const body = new FormData();
      body.set("file", new File([content], name, { type }));
      const url = `${server.url}/sessions/s/branches/main/content`;
      return (await (await fetch(url, { method: "POST", body })).json()).contentId;
    },
  };
}
