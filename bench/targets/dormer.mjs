// Dormer from this checkout's dist/: its CLI with default settings, and its public client.
import { randomBytes } from "node:crypto";
import path from "node:path";
import { fileURLToPath } from "node:url";
import NodeWebSocket from "ws";
import { hasPostgres, startPostgres } from "../lib/postgres.mjs";
import { processTree } from "../lib/processes.mjs";
import { token } from "../lib/spec.mjs";
import { HOST, freePorts, launch } from "../lib/system.mjs";

const TOKEN_LENGTH = token(0).length;
/** A prime, so that sessions taken at a regular step have different users. */
const USER_COUNT = 199;
/** With fewer in a closed loop, one session sends more than the 500 inputs a second of a user. */
const MIN_SESSIONS_OF_USERS = 50;
const SECRETS = {
  DORMER_ADMIN_KEY: randomBytes(32).toString("hex"),
  DORMER_SECRET: randomBytes(32).toString("hex"),
};

const fromHere = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/**
 * Gives `run(send, onText)`, which calls `send` to start a turn, passes on the reply's text, and
 * resolves once the input is acknowledged and the turn has ended.
 */
function turnRunner(client) {
  let pending;
  client.on("TEXT_DELTA", ({ text }) => pending.onText(text));
  client.on("BRANCH_RUN_COMPLETED", ({ cancelled, errorMessage }) => {
    if (cancelled || errorMessage !== undefined) {
      pending.reject(new Error(errorMessage ?? "the turn was cancelled"));
    } else {
      pending.resolve();
    }
  });
  client.onError((error) => pending?.reject(error));
  // The client would resume by itself, but a dropped connection fails every other target too.
  client.onStatus((status) => {
    if (status === "reconnecting") pending?.reject(new Error("connection dropped"));
  });
  return (send, onText) => {
    const ended = new Promise((resolve, reject) => (pending = { onText, resolve, reject }));
    return Promise.all([send(), ended]);
  };
}

async function counterSession(chat, run) {
  await chat.subscribeLive();
  async function turn(input) {
    let reply = "";
    const onText = (text) => (reply += text);
    await run(() => chat.submitText(input), onText);
    return Number(reply);
  }
  return { turn, close: () => chat.disconnectLive() };
}

async function streamSession(chat, run) {
  await chat.subscribeLive();
  function turn(input, onToken) {
    // The server merges the tokens of one commit into one delta.
    function onText(text) {
      for (let at = 0; at < text.length; at += TOKEN_LENGTH) {
        onToken(text.slice(at, at + TOKEN_LENGTH));
      }
    }
    return run(() => chat.submitText(input), onText);
  }
  return { turn, close: () => chat.disconnectLive() };
}

async function bigstateSession(chat, run) {
  const conversation = await chat.watch();
  async function turn(change) {
    await run(() => chat.sendEvent("change", change));
    return conversation.state.items[change.index];
  }
  return { turn, close: async () => conversation.close() };
}

async function sqlSession(chat, run, client) {
  let rows;
  client.on("rows", ({ payload }) => (rows = payload));
  await chat.subscribeLive();
  async function turn(input) {
    await run(() => chat.submitText(input));
    return rows;
  }
  return { turn, close: () => chat.disconnectLive() };
}

/** Each kind is also the id of an agent, and the name of its folder. */
const sessions = {
  counter: counterSession,
  stream: streamSession,
  paced: streamSession,
  bigstate: bigstateSession,
  sql: sqlSession,
  models: streamSession,
};

const kinds = {
  counter: "",
  stream: "resumable; one delta per commit",
  paced: "resumable; one delta per commit",
  bigstate: "built-in sync by patches",
  sql: "",
  models: "",
};

/** Each user's token. They are made once: any server with the same secret takes them. */
let userTokens;
const userOfSession = new Map();

async function signIn(baseUrl) {
  const headers = { authorization: `Bearer ${SECRETS.DORMER_ADMIN_KEY}` };
  const tokens = [];
  while (tokens.length < USER_COUNT) {
    const body = JSON.stringify({ userId: `user-${tokens.length}`, expiresIn: "1d" });
    const response = await fetch(`${baseUrl}/tokens`, { method: "POST", headers, body });
    if (!response.ok) throw new Error(await response.text());
    tokens.push((await response.json()).token);
  }
  return tokens;
}

function credentialFor(sessionId, { among = Infinity } = {}) {
  if (among < MIN_SESSIONS_OF_USERS) return SECRETS.DORMER_ADMIN_KEY;
  if (!userOfSession.has(sessionId)) userOfSession.set(sessionId, userOfSession.size % USER_COUNT);
  return userTokens[userOfSession.get(sessionId)];
}

async function start({ dataDir, workDir, log }, command, ...options) {
  const { AgentClient } = await import("../../dist/client/index.js");
  const [port] = await freePorts(1);
  const baseUrl = `http://${HOST}:${port}`;
  const folders = Object.keys(sessions).map((kind) => fromHere(`../servers/dormer/${kind}`));
  const args = [command, ...folders, "--port", String(port), "--data", dataDir, ...options];
  const server = launch(process.execPath, [fromHere("../../dist/cli/main.js"), ...args], {
    cwd: workDir,
    log,
    env: SECRETS,
  });
  await server.until(async () => (await fetch(`${baseUrl}/health`)).ok);
  const hasAuth = command === "serve";
  if (hasAuth) userTokens ??= await signIn(baseUrl);
  return {
    pids: () => processTree(server.pid),
    stop: () => server.stop(),
    async connect(sessionId, kind, load) {
      const token = hasAuth ? credentialFor(sessionId, load) : undefined;
      let closed;
      // The library that the peers' sessions use. Its end is noted, which the client does not wait for.
      function WebSocket(url, protocols) {
        const socket = new NodeWebSocket(url, protocols);
        closed = new Promise((resolve) => socket.once("close", resolve));
        return socket;
      }
      const client = new AgentClient({ baseUrl, token, WebSocket, transport: "websocket" });
      const chat = client.chat.session({ agentId: kind, sessionId });
      const { turn, close } = await sessions[kind](chat, turnRunner(client), client);
      return { turn, close: () => close().then(() => closed) };
    },
  };
}

async function startOnPostgres(paths) {
  const postgres = await startPostgres(path.join(paths.dataDir, "postgres"), paths.log);
  const dataDir = path.join(paths.dataDir, "node");
  const server = await start({ ...paths, dataDir }, "serve", "--store", postgres.url);
  return {
    ...server,
    pids: () => [...server.pids(), ...processTree(postgres.pid)],
    stop: () => server.stop().finally(postgres.stop),
  };
}

/** The worst case behind a load balancer: every client has reached the node without its session. */
async function startForwarded(paths) {
  const postgres = await startPostgres(path.join(paths.dataDir, "postgres"), paths.log);
  const startNode = (name) =>
    start({ ...paths, dataDir: path.join(paths.dataDir, name) }, "serve", "--store", postgres.url);
  const [owner, other] = [await startNode("owner"), await startNode("other")];
  return {
    pids: () => [...owner.pids(), ...other.pids(), ...processTree(postgres.pid)],
    stop: () => Promise.all([owner.stop(), other.stop()]).finally(postgres.stop),
    async connect(sessionId, kind, load) {
      // An instance of another agent stays awake there, and keeps the session's lease.
      const holder = await owner.connect(sessionId, "stream", load);
      await holder.turn("stay", () => {});
      await holder.close();
      return other.connect(sessionId, kind, load);
    },
  };
}

const skipWithoutPostgres = !hasPostgres && "PostgreSQL's programs are not on PATH";

export default [
  { name: "dormer", kinds, start: (paths) => start(paths, "serve") },
  { name: "dormer-dev", kinds, start: (paths) => start(paths, "dev") },
  { name: "dormer-postgres", kinds, skip: skipWithoutPostgres, start: startOnPostgres },
  {
    name: "dormer-forwarded",
    kinds: { counter: "" },
    skip: skipWithoutPostgres,
    start: startForwarded,
  },
];
