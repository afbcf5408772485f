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
  const { kind, type } = output;
  const { publishes } = deployment.manifest;
  if (kind === "publish" && publishes && !publishes.includes(type)) {
    throw new TypeError(`ctx.publish: "${type}" is not under publishes in dormer.config.ts.`);
  }
  const payload = deployment.payloads.check(type, output.payload ?? null);

  const name = `${agentId}:${type}`;
  const subscribers = kind === "publish" ? branch.services.deployments.subscribersOf(name) : [];
  if (
    subscribers.length > 0 &&
    (hops >= MAX_HOPS || branch.log.ledger.queue.length >= MAX_QUEUED)
  ) {
    const what = hops >= MAX_HOPS ? `${MAX_HOPS} agents in a row` : `${MAX_QUEUED} waiting inputs`;
    const message = `"${name}" was not published: it follows ${what}. Look for a cycle in subscribes.`;
    throw namedError("HopLimitError", message);
  }

  branch.log.append({ type, payload, from: agentId });
  for (const { manifest, payloads, bundle } of subscribers) {
    let checked: unknown;
    try {
      checked = payloads.check(payloads.has(name) ? name : type, payload);
    } catch (error) {
      // One subscriber's schema must not fail the publisher, or the other subscribers.
      const text = `"${name}" was not delivered. ${(error as Error).message}`;
      const place = { sessionId: branch.session.id, branchId: branch.id };
      branch.services.report({ level: "error", text, bundle, ...place });
      continue;
    }
    const caller = { kind: "agent" as const, id: agentId, claims: {} };
    branch.inbox.enqueue({ agentId: manifest.id, type, payload: checked, caller, hops: hops + 1 });
  }
}
