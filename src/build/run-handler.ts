/** Calls one handler of a bundle in an executor of its own. Its effects go nowhere. */
import { randomUUID } from "node:crypto";
import { startExecutorProcess } from "../executor/process.js";
import type { Caller, InstanceData } from "../protocol/contract.js";
import type { Outcome } from "../protocol/errors.js";
import type { AgentBundle, AgentManifest } from "../protocol/manifest.js";

const INSTANCE = 1;
const TIMEOUT_MS = 20_000;
const CALLER: Caller = { kind: "system", id: "system", claims: {} };

export async function runHandler(bundle: AgentBundle, handler: string): Promise<Outcome> {
  const { promise: settled, resolve: settle } = Promise.withResolvers<Outcome>();
  const executor = startExecutorProcess(bundle, {
    onMessage(message) {
      if (message[0] === "ended") settle(message[2]);
      if (message[0] === "fault") settle({ error: message[2] });
    },
    onDeath: (error) => settle({ error }),
    onMemoryPressure() {},
  });
  const timer = setTimeout(() => {
    settle({ error: { name: "TimeoutError", message: `No answer in ${TIMEOUT_MS} ms.` } });
  }, TIMEOUT_MS);

  const now = Date.now();
  const event = { id: "", type: handler, ts: now, from: CALLER.kind, payload: {}, caller: CALLER };
  executor.send(["open", INSTANCE, instanceData(bundle.manifest)]);
  executor.send(["begin", INSTANCE, { tag: handler, seed: randomUUID(), now }, handler, event]);
  const outcome = await settled;
  clearTimeout(timer);
  executor.stop();
  return outcome;
}

function instanceData(manifest: AgentManifest): InstanceData {
  return {
    agentId: manifest.id,
    session: { id: "", branchId: "", userId: "", metadata: {} },
    config: manifest.config,
    settings: manifest.config,
    models: manifest.models,
    mcpServers: Object.keys(manifest.mcp),
    stateLimitBytes: manifest.limits.stateBytes,
  };
}
