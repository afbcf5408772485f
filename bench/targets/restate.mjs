// Restate server (single node) and a Node service process. Clients call the HTTP ingress.
import fs from "node:fs";
import http from "node:http";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { HOST, freePorts, launch, listening } from "../lib/system.mjs";

const require = createRequire(import.meta.url);
const binary = () =>
  require.resolve(
    `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
  );

const config = (dataDir, [node, ingress, admin]) => `
base-dir = ${JSON.stringify(dataDir)}
node-name = "bench"
listen-mode = "tcp"
bind-ip = "${HOST}"
bind-port = ${node}
advertised-host = "${HOST}"
disable-telemetry = true
log-filter = "warn"
default-num-partitions = ${Math.ceil(os.availableParallelism() / 2)}
[ingress]
bind-address = "${HOST}:${ingress}"
[admin]
bind-address = "${HOST}:${admin}"
disable-web-ui = true
`;

function post(agent, port, route, body) {
  return new Promise((resolve, reject) => {
    const options = {
      agent,
      host: HOST,
      port,
      path: route,
      method: "POST",
      headers: { "content-type": "application/json" },
    };
    const request = http.request(options, (response) => {
      const failed = response.statusCode >= 300;
      resolve(
        text(response).then((reply) =>
          failed ? Promise.reject(new Error(reply)) : reply && JSON.parse(reply),
        ),
      );
    });
    request.on("error", reject).end(JSON.stringify(body));
  });
}

export default {
  name: "restate",
  kinds: { counter: "", bigstate: "one key per item; no state sync; replies with the item" },
  // The server looks for a newer release at every start, and no setting turns that off.
  skip:
    Object.values(os.networkInterfaces())
      .flat()
      .some((address) => !address.internal) && "run it with offline.sh",
  async start({ dataDir, workDir, log }) {
    // The service's address is stored in the data directory, so a restart reuses the ports.
    const portsFile = path.join(workDir, "ports.json");
    const restarting = fs.existsSync(portsFile);
    if (!restarting) fs.writeFileSync(portsFile, JSON.stringify(await freePorts(4)));
    const ports = JSON.parse(fs.readFileSync(portsFile));
    const [, ingress, admin, service] = ports;
    fs.writeFileSync(path.join(workDir, "restate.toml"), config(dataDir, ports));

    const server = launch(binary(), ["--no-logo", "-c", "restate.toml"], { cwd: workDir, log });
    const app = launch(
      process.execPath,
      [fileURLToPath(new URL("../servers/restate.mjs", import.meta.url))],
      {
        cwd: workDir,
        log,
        env: { HOST, PORT: service, RESTATE_LOGGING: "WARN" },
      },
    );
    await app.until(() => listening(service));
    if (!restarting)
      await server.until(() =>
        post(false, admin, "/deployments", { uri: `http://${HOST}:${service}` }),
      );
    await server.until(() => post(false, ingress, "/counter/ready/turn", ""));

    return {
      pids: () => [server.pid, app.pid],
      async connect(id, kind) {
        const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
        const call = (handler, input) => post(agent, ingress, `/${kind}/${id}/${handler}`, input);
        if (kind === "bigstate") await call("seed", {});
        return { turn: (input) => call("turn", input), close: async () => agent.destroy() };
      },
      async stop() {
        await server.stop();
        await app.stop();
      },
    };
  },
};
