// LangGraph JS with the SQLite checkpointer, in one Node process.
import path from "node:path";
import { fileURLToPath } from "node:url";
import { jsonSocket } from "../lib/socket.mjs";
import { HOST, freePorts, launch, listening } from "../lib/system.mjs";

async function session(url) {
  const socket = await jsonSocket(url);
  const turn = (input, onToken) =>
    socket.request({ input }, (frame) =>
      frame.type === "token" ? void onToken(frame.text) : frame.value,
    );
  return { turn, close: socket.close };
}

const target = (name, kinds, env) => ({
  name,
  kinds,
  async start({ dataDir, workDir, log }) {
    const [port] = await freePorts(1);
    const app = launch(
      process.execPath,
      [fileURLToPath(new URL("../servers/langgraph.mjs", import.meta.url))],
      {
        cwd: workDir,
        log,
        env: {
          HOST,
          PORT: port,
          DATABASE: path.join(dataDir, "checkpoints.db"),
          LANGSMITH_TRACING: "false",
          ...env,
        },
      },
    );
    await app.until(() => listening(port));
    return {
      pids: () => [app.pid],
      stop: () => app.stop(),
      connect: (id, kind) => session(`ws://${HOST}:${port}/${kind}/${id}`),
    };
  },
});

export default [
  target(
    "langgraph",
    {
      counter: "",
      stream: "NON-DURABLE broadcast",
      bigstate: "no state sync; replies with the item",
    },
    { SYNC: "1" },
  ),
  target("langgraph-nosync", { counter: "default settings: NOT fsynced" }, {}),
];
