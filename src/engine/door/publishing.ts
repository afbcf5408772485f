/** Events from an agent: to the branch's clients and, if published, to the agents that subscribe. */
import type { Output } from "../../protocol/effects.js";
import { namedError } from "../../protocol/errors.js";
import type { Instance } from "../agents/instance.js";

const MAX_HOPS = 16;
/** One turn may hand out much work, but agents that answer each other twice over must be stopped. */
const MAX_QUEUED = 2000;

export function announce(
  instance: Instance,
  output: Extract<Output, { kind: "emit" | "publish" }>,
): void {
  const { branch, agentId, deployment, hops } = instance;
  const { kind, type, payload = null } = output;
  const { publishes } = deployment.manifest;
  if (kind === "publish" && publishes && !publishes.includes(type)) {
    throw new TypeError(`ctx.publish: "${type}" is not under publishes in dormer.config.ts.`);
  }
  deployment.payloads.check(type, payload);

  const name = `${agentId}:${type}`;
  const subscribers = kind === "publish" ? branch.services.deployments.subscribersOf(name) : [];
  const inputs = subscribers.map(({ manifest, payloads }) => ({
    agentId: manifest.id,
    type,
    payload: payloads.check(payloads.has(name) ? name : type, payload),
    caller: { kind: "agent" as const, id: agentId, claims: {} },
    hops: hops + 1,
  }));
  if (inputs.length > 0 && (hops >= MAX_HOPS || branch.log.ledger.queue.length >= MAX_QUEUED)) {
    const what = hops >= MAX_HOPS ? `${MAX_HOPS} agents in a row` : `${MAX_QUEUED} waiting inputs`;
    const message = `"${name}" was not published: it follows ${what}. Look for a cycle in subscribes.`;
    throw namedError("HopLimitError", message);
  }

  branch.log.append({ type, payload, from: agentId });
  for (const input of inputs) branch.inbox.enqueue(input);
}
