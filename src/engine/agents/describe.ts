/** Evaluates a bundle in an executor, on an instance whose effects go nowhere, to see what it is. */
import { randomUUID } from "node:crypto";
import { type Description, Hook, type InstanceData } from "../../protocol/contract.js";
import type { ErrorInfo, Outcome } from "../../protocol/errors.js";
import { LIST_HANDLERS } from "../../protocol/executor-messages.js";
import type { AgentBundle, AgentManifest } from "../../protocol/manifest.js";
import { type ResolvedConfig, settingsOf } from "../config/layers.js";
import { SYSTEM } from "../principal.js";
import type { Services } from "../services.js";

const LOAD_TIMEOUT_MS = 30_000;

export interface Described extends Description {
  handlers: string[];
}

/** The bundle cannot serve. `detail.stack` may have frames of it. */
export class BundleLoadError extends Error {
  override readonly name = "BundleLoadError";

  constructor(
    agentId: string,
    readonly detail: ErrorInfo,
  ) {
    super(`Agent "${agentId}" did not load: ${detail.message}`);
  }
}

/** What an instance is told about its agent. */
export function agentData(
  manifest: AgentManifest,
  { config, secrets }: ResolvedConfig,
): Omit<InstanceData, "session"> {
  return {
    agentId: manifest.id,
    config,
    settings: settingsOf(manifest, config, secrets),
    models: manifest.models,
    mcpServers: Object.keys(manifest.mcp),
    stateLimitBytes: manifest.limits.stateBytes,
  };
}

/** With `keepWarm`, the executor stays a few seconds, for a first turn that is likely to come. */
export async function describeBundle(
  { executors, clock, config }: Pick<Services, "executors" | "clock" | "config">,
  hash: string,
  bundle: AgentBundle,
  keepWarm: boolean,
): Promise<Described> {
  const { manifest } = bundle;
  let settle: (outcome: Outcome) => void = () => {};
  const seat = executors.seat(bundle, keepWarm ? hash : Symbol("describe"), {
    isBusy: true,
    lastUsedAt: 0,
    receive(message) {
      if (message[0] === "ended") settle(message[2]);
      if (message[0] === "fault") settle({ error: message[2] });
    },
    onDeath: ({ cause }) => settle({ error: cause }),
    shed() {},
  });
  const cancelTimeout = clock.after(LOAD_TIMEOUT_MS, () => {
    settle({ error: { name: "TimeoutError", message: `No answer in ${LOAD_TIMEOUT_MS} ms.` } });
  });

  const invoke = async (handler: string): Promise<unknown> => {
    const now = clock.now();
    const { caller } = SYSTEM;
    const event = { id: "", type: handler, ts: now, from: caller.kind, payload: {}, caller };
    seat.send(["begin", seat.id, { tag: handler, seed: randomUUID(), now }, handler, event]);
    const outcome = await new Promise<Outcome>((resolve) => (settle = resolve));
    if (outcome.error) throw new BundleLoadError(manifest.id, outcome.error);
    return outcome.value;
  };

  try {
    const session = { id: "", branchId: "", userId: "", metadata: {} };
    seat.send(["open", seat.id, { ...agentData(manifest, config.resolve(manifest)), session }]);
    const handlers = (await invoke(LIST_HANDLERS)) as string[];
    const described = (await invoke(Hook.describe)) as Partial<Description> | undefined;
    const { stateVersion = 1, sharedDefaults = {} } = described ?? {};
    return { handlers, stateVersion, sharedDefaults };
  } finally {
    cancelTimeout();
    seat.leave();
  }
}
