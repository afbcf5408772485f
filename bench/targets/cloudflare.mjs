// Cloudflare Agents SDK on the workerd binary, with SQLite Durable Objects on local disk.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { jsonSocket } from "../lib/socket.mjs";
import { HOST, freePorts, launch, listening } from "../lib/system.mjs";

const require = createRequire(import.meta.url);

// The "internet" service allows no address, so the worker cannot reach out.
const config = (classes, date) => `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      modules = [(name = "worker.mjs", esModule = embed "worker.mjs")],
      compatibilityDate = "${date}",
      bindings = [${classes.map((c) => `(name = "${c}", durableObjectNamespace = "${c}")`).join(", ")}],
      durableObjectNamespaces = [${classes.map((c) => `(className = "${c}", uniqueKey = "${c}", enableSql = true)`).join(", ")}],
      durableObjectStorage = (localDisk = "data"),
    )),
    (name = "data", disk = (writable = true)),
    (name = "internet", network = (allow = [])),
  ],
  sockets = [(name = "http", http = (), service = "main")],
);
`;

async function agentSession(url, kind) {
  let state;
  const socket = await jsonSocket(url, (frame) => {
    if (frame.type === "cf_agent_state") state = frame.state;
  });
  const turn = (input, onToken) =>
    socket.request({ input }, (frame) => {
      if (frame.type === "tokens") for (const text of frame.tokens) onToken(text);
      if (frame.type === "reply")
        return kind === "bigstate" ? state.items[input.index] : frame.value;
    });
  return { turn, close: socket.close };
}

async function chatSession(url) {
  const socket = await jsonSocket(url);
  function turn(text, onToken) {
    const id = randomUUID();
    const body = JSON.stringify({
      messages: [{ id, role: "user", parts: [{ type: "text", text }] }],
    });
    return socket.request(
      { type: "cf_agent_use_chat_request", id, init: { method: "POST", body } },
      (frame) => {
        if (frame.type !== "cf_agent_use_chat_response" || frame.id !== id) return;
        if (frame.error) throw new Error(frame.body);
        const chunk = frame.body && JSON.parse(frame.body);
        if (chunk?.type === "text-delta") onToken(chunk.delta);
        if (frame.done) return true;
      },
    );
  }
  return { turn, close: socket.close };
}

const target = ({ name, kinds, entry, session, flags = [], alias = {}, tokensPerChunk = 1 }) => ({
  name,
  kinds,
  async prepare({ workDir }) {
    // The SDK imports cloudflare:email, which standalone workerd lacks. Nothing here sends mail.
    const email = path.join(workDir, "email.mjs");
    fs.writeFileSync(email, "export class EmailMessage {}");
    await require("esbuild").build({
      absWorkingDir: fileURLToPath(new URL("..", import.meta.url)),
      entryPoints: [`servers/${entry}.mjs`],
      alias: { "cloudflare:email": email, ...alias },
      define: { TOKENS_PER_CHUNK: String(tokensPerChunk) },
      logLevel: "silent",
      outfile: path.join(workDir, "worker.mjs"),
      bundle: true,
      format: "esm",
      platform: "neutral",
      mainFields: ["module", "main"],
      conditions: ["workerd", "worker", "browser"],
      external: ["cloudflare:*", "node:*", "path", "os"],
    });
    const classes = Object.keys(kinds).map((kind) => kind[0].toUpperCase() + kind.slice(1));
    fs.writeFileSync(
      path.join(workDir, "config.capnp"),
      config(classes, require("workerd").compatibilityDate),
    );
  },
  async start({ dataDir, workDir, log }) {
    const [port] = await freePorts(1);
    const args = [
      "serve",
      "config.capnp",
      ...flags,
      "-s",
      `http=${HOST}:${port}`,
      "-d",
      `data=${dataDir}`,
    ];
    const workerd = launch(require("workerd").default, args, { cwd: workDir, log });
    await workerd.until(() => listening(port));
    return {
      pids: () => [workerd.pid],
      stop: () => workerd.stop(),
      connect: (id, kind) => session(`ws://${HOST}:${port}/agents/${kind}/${id}`, kind),
    };
  },
});

const agents = {
  entry: "cloudflare",
  session: agentSession,
  kinds: {
    counter: "",
    stream: "resumable (agents/streams)",
    paced: "resumable (agents/streams)",
    bigstate: "built-in sync of the whole state",
    sql: "",
  },
};

export default [
  target({ name: "cloudflare", ...agents }),
  target({ name: "cloudflare-mt", ...agents, flags: ["--multithreaded"] }),
  target({
    name: "cloudflare-packed",
    ...agents,
    kinds: { stream: "resumable (agents/streams), 10 tokens per write and frame" },
    tokensPerChunk: 10,
  }),
  target({
    name: "cloudflare-chat",
    entry: "cloudflare-chat",
    session: chatSession,
    kinds: { stream: "resumable (AIChatAgent)" },
    alias: { agents: "agents-for-chat" }, // this ai-chat release does not build against the newer SDK
  }),
];
