// RivetKit actors in a Node process, with the Rivet engine as a second process on local disk.
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { HOST, freePorts, launch } from "../lib/system.mjs";

const require = createRequire(import.meta.url);
const TOKEN = "bench";

async function actionSession(client, id, kind) {
  const connection = client[kind].getOrCreate([id]).connect();
  let listener;
  if (kind === "stream") connection.on("token", (text) => listener(text));
  return {
    turn(input, onToken) {
      listener = onToken;
      return connection.turn(input);
    },
    close: () => connection.dispose(),
  };
}

async function rawSession(client, id, kind) {
  const ws = await client[kind].getOrCreate([id]).webSocket();
  if (ws.readyState !== ws.OPEN) await once(ws, "open");
  let pending;
  ws.addEventListener("message", ({ data }) => pending.resolve(JSON.parse(data)));
  ws.addEventListener("close", ({ code }) => pending?.reject(new Error(`socket closed (${code})`)));
  return {
    turn(input) {
      pending = Promise.withResolvers();
      ws.send(JSON.stringify(input));
      return pending.promise;
    },
    async close() {
      if (ws.readyState === ws.CLOSED) return;
      ws.close(1000);
      await once(ws, "close");
    },
  };
}

const target = (name, session, kinds) => ({
  name,
  kinds,
  async start({ dataDir, workDir, log }) {
    const { createClient } = await import("rivetkit/client");
    const [port, peerPort, metricsPort] = await freePorts(3);
    const endpoint = `http://${HOST}:${port}`;
    const datacenter = {
      datacenter_label: 1,
      is_leader: true,
      public_url: endpoint,
      peer_url: `http://${HOST}:${peerPort}`,
    };
    const config = {
      telemetry: { enabled: false },
      auth: { admin_token: TOKEN },
      guard: { host: HOST, port },
      api_peer: { host: HOST, port: peerPort },
      metrics: { host: HOST, port: metricsPort },
      topology: { datacenter_label: 1, datacenters: { default: datacenter } },
      storage: {
        log_directory: path.join(dataDir, "log"),
        auto_provision_partitions: 1,
        balancing: { enabled: false },
      },
      object_storage: { primary: { file_system: { path: path.join(dataDir, "objects") } } },
    };
    fs.mkdirSync(config.storage.log_directory, { recursive: true });
    fs.writeFileSync(path.join(workDir, "engine.json"), JSON.stringify(config));

    const engine = launch(
      require("@rivetkit/engine-cli").getEnginePath(),
      ["--config", "engine.json"],
      {
        cwd: workDir,
        log,
        env: { RUST_LOG: "error" },
      },
    );
    const headers = { authorization: `Bearer ${TOKEN}` };
    await engine.until(
      async () => (await fetch(`${endpoint}/actors/names?namespace=default`, { headers })).ok,
    );

    const logStart = fs.statSync(log).size;
    const app = launch(
      process.execPath,
      [fileURLToPath(new URL("../servers/rivetkit.mjs", import.meta.url))],
      {
        cwd: workDir,
        log,
        env: {
          RIVET_ENDPOINT: endpoint,
          RIVET_TOKEN: TOKEN,
          RIVET_NODE_VERSION: "1",
          RIVET_INSPECTOR_DISABLE: "1",
          RIVET_LOG_LEVEL: "error",
        },
      },
    );
    await app.until(async () => fs.readFileSync(log).includes("ready\n", logStart));

    const client = createClient({
      endpoint,
      token: TOKEN,
      disableMetadataLookup: true,
      devtools: false,
    });
    return {
      pids: () => [engine.pid, app.pid],
      connect: (id, kind) => session(client, id, kind),
      async stop() {
        await client.dispose();
        await app.stop();
        await engine.stop();
      },
    };
  },
});

const kinds = { counter: "", bigstate: "no state sync; replies with the item", sql: "" };

export default [
  target("rivetkit", actionSession, { ...kinds, stream: "NON-DURABLE broadcast" }),
  target("rivetkit-raw", rawSession, kinds),
];
