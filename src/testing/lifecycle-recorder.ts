/** Follows an agent's lifecycle by listening in on its executor. */
import type { Address } from "../engine/conversations.js";
import { type CloseReason, Hook } from "../protocol/contract.js";
import type { Call, Output } from "../protocol/effects.js";
import type { FromExecutor, ToExecutor } from "../protocol/executor-messages.js";

/** `resume` is a start that is replayed, for a turn that slept or was cut off. */
export type LifecycleEvent = "start" | "resume" | `close:${CloseReason}`;

export class LifecycleRecorder {
  /** How often an instance has started afresh. */
  starts = 0;
  /** Whether the agent shows or changes something as it starts, so that each wake can be seen. */
  startHasEffects = false;
  /** Whether the agent was told that it cannot know what became of a request. */
  wasLeftInDoubt = false;
  readonly #starting = new Set<number>();

  readonly #events = new Map<string, LifecycleEvent[]>();
  readonly #eventsByInstance = new Map<number, LifecycleEvent[]>();

  eventsAt({ agentId, sessionId, branchId }: Address): LifecycleEvent[] {
    return [...(this.#events.get(JSON.stringify([agentId, sessionId, branchId])) ?? [])];
  }

  see(message: ToExecutor | FromExecutor): void {
    const events = this.#eventsByInstance.get(message[1]);
    switch (message[0]) {
      case "open": {
        const { agentId, session } = message[2];
        const place = JSON.stringify([agentId, session.id, session.branchId]);
        this.#eventsByInstance.set(message[1], this.#events.getOrInsert(place, []));
        return;
      }
      case "begin":
        this.#starting.delete(message[1]);
        if (message[3] === Hook.start) {
          this.#starting.add(message[1]);
          if (!message[2].replay) this.starts++;
          events?.push(message[2].replay ? "resume" : "start");
        } else if (message[3] === Hook.close) {
          events?.push(`close:${(message[4].payload as { reason: CloseReason }).reason}`);
        }
        return;
      case "send":
      case "call":
        if (this.#starting.has(message[1]) && isVisible(message.at(-1) as Output | Call)) {
          this.startHasEffects = true;
        }
        return;
      case "result": {
        const name = message[4].error?.name;
        this.wasLeftInDoubt ||= name === "OutcomeUnknownError" || name === "StreamInterruptedError";
      }
    }
  }
}

function isVisible(effect: Output | Call): boolean {
  if (effect.kind === "fetch") return effect.method !== "GET";
  if (effect.kind === "sql") return !effect.statements.every(({ sql }) => /^\s*select/i.test(sql));
  return !["state.open", "listen", "history", "fetch.read", "file.read", "part"].includes(
    effect.kind,
  );
}
