// Dormer from this checkout's dist/: its CLI with default settings, and its public client.
import { fileURLToPath } from "node:url";
import { processTree } from "../lib/processes.mjs";
import { token } from "../lib/spec.mjs";
import { HOST, freePorts, launch } from "../lib/system.mjs";

const TOKEN_LENGTH = token(0).length;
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

export default {
  name: "dormer",
  kinds: {
    counter: "",
    stream: "resumable; one delta per commit",
    paced: "resumable; one delta per commit",
    bigstate: "built-in sync by patches",
    sql: "",
    models: "",
  },
  async start({ dataDir, workDir, log }) {
    const { AgentClient } = await import("../../dist/node-client/index.js");
    const [port] = await freePorts(1);
    const baseUrl = `http://${HOST}:${port}`;
    const folders = Object.keys(sessions).map((kind) => fromHere(`../servers/dormer/${kind}`));
    const command = ["dev", ...folders, "--port", String(port), "--data", dataDir];
    const server = launch(process.execPath, [fromHere("../../dist/cli/main.js"), ...command], {
      cwd: workDir,
      log,
    });
    await server.until(async () => (await fetch(`${baseUrl}/health`)).ok);
    return {
      pids: () => processTree(server.pid),
      stop: () => server.stop(),
      connect(sessionId, kind) {
        const client = new AgentClient({ baseUrl, transport: "websocket" });
        const chat = client.chat.session({ agentId: kind, sessionId });
        return sessions[kind](chat, turnRunner(client), client);
      },
    };
  },
};
