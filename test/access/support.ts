/** A server that needs credentials, and callers who have them. */
import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { buildAgent } from "../../src/build/build.js";
import { agentFolder, onMessage, scratchFolder } from "../support/server.js";
import { startOnStore } from "../support/stores.js";
import { conversation, request, until } from "../support/wire.js";

export const ADMIN_KEY = "an-operator-key-for-tests";
export const branchPath = (sessionId = "s", id = "main") => `/sessions/${sessionId}/branches/${id}`;
export const chatPath = (sessionId?, id?) => `/agents/agent${branchPath(sessionId, id)}`;

export const SCORE = {
  ...{ evaluatorName: "e", sessionId: "s", branchId: "main", turnIndex: 0, agentName: "agent" },
  result: {},
};

let reporter;
/** An agent that emits its `ctx.caller`. It is built once. */
export async function callerAgent() {
  reporter ??= buildAgent(agentFolder(onMessage(`await ctx.emit("caller", ctx.caller);`)));
  return (await reporter).bundle;
}

export async function serveSecured({ agents = [], auth = {}, ...options } = {}) {
  const data = scratchFolder();
  const logs = [];
  const start = (more) =>
    startOnStore({
      data,
      agents,
      port: 0,
      auth: { adminKey: ADMIN_KEY, ...auth },
      onLog: (line) => logs.push(line),
      ...options,
      ...more,
    });
  let running = await start({});
  onTestFinished(() => running.close());
  const server = {
    url: running.url,
    data,
    logs,
    deploy: (agent) => running.deploy(agent),
    async restart(changes = {}) {
      await running.close();
      running = await start(changes);
      server.url = running.url;
    },
  };
  return Object.assign(server, callersOf(server));
}

export function callersOf(server) {
  function as(credential) {
    const headers = credential ? { authorization: `Bearer ${credential}` } : {};
    const call = (method, path, body?) => request(server.url + path, method, body, headers);
    const events = async (sessionId?, id?) =>
      (await call("GET", `${branchPath(sessionId, id)}/events`)).body;

    /** Resolves with the events of the turn, once it has ended. */
    async function turn(input, sessionId?, id?) {
      const sent = typeof input === "string" ? { text: input } : input;
      const { status, body } = await call("POST", `${chatPath(sessionId, id)}/inputs`, sent);
      expect(status).toBe(202);
      return until(async () => {
        const all = await events(sessionId, id);
        const own = all.slice(all.findIndex((event) => event.runtimeRunId === body.runtimeRunId));
        const isOver = own.some(
          (event) =>
            event.type === "BRANCH_RUN_COMPLETED" && event.runtimeRunId === body.runtimeRunId,
        );
        return isOver && own;
      });
    }

    function upload(bytes, sessionId?) {
      const body = new FormData();
      body.set("file", new File([bytes], "file.bin"));
      const url = `${server.url}${branchPath(sessionId)}/content`;
      return fetch(url, { method: "POST", headers, body });
    }

    const listen = (transport, sessionId = "s") =>
      conversation(server, { sessionId }).listen(transport, "", headers);
    return { credential, headers, call, events, turn, upload, listen };
  }

  const operator = as(ADMIN_KEY);
  return {
    as,
    operator,
    user: async (userId, rest = {}) =>
      as((await operator.call("POST", "/tokens", { userId, ...rest })).body.token),
    async key(scope) {
      const { body } = await operator.call("POST", "/keys", { name: scope, scope });
      return { ...as(body.key), id: body.id };
    },
  };
}

export const payloadOf = (events, type) => events.find((event) => event.type === type)?.payload;
export const refusalOf = ({ status, body }) => `${status} ${body.code}`;

/** The status that a WebSocket's handshake gets. */
export async function handshake(url, headers = {}, protocols = []) {
  const socket = new WebSocket(url.replace("http", "ws"), protocols, { headers });
  socket.on("error", () => {});
  const status = await Promise.race([
    once(socket, "open").then(() => 101),
    once(socket, "unexpected-response").then(([, response]) => response.statusCode),
  ]);
  socket.terminate();
  return status;
}
