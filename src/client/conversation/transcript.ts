/** Folds events into messages. An event costs the same however many messages came before it. */
import type { AgentEvent } from "../events.js";
import { MessageBuilder, type ConversationMessage } from "./message.js";

/** @internal */
export class Transcript {
  #builders: MessageBuilder[] = [];
  /** By message id, and by the id of each tool call, whose arguments do not name their message. */
  #byId = new Map<string, MessageBuilder>();
  /** Made when someone reads it after a change. */
  #messages: readonly ConversationMessage[] | undefined;
  /** Events of messages that began before the first event given here. */
  #orphans: AgentEvent[] = [];

  get messages(): readonly ConversationMessage[] {
    return (this.#messages ??= this.#builders.map((builder) => builder.message));
  }

  apply(event: AgentEvent): void {
    const id =
      event.type === "TOOL_CALL_ARGS" ? event.callId : (event as { messageId?: string }).messageId;
    if (id === undefined) return;

    let builder = this.#byId.get(id);
    if (event.type === "MESSAGE_STARTED") {
      builder = new MessageBuilder(event);
      this.#builders.push(builder);
      this.#byId.set(id, builder);
      this.#messages = undefined;
    } else if (!builder) {
      this.#orphans.push(event);
    } else if (builder.apply(event)) {
      if (event.type === "TOOL_CALL_START") this.#byId.set(event.callId, builder);
      this.#messages = undefined;
    }
  }

  /** Adds the messages of the events that come just before those already applied. */
  prepend(events: AgentEvent[]): void {
    const earlier = new Transcript();
    for (const event of [...events, ...this.#orphans]) earlier.apply(event);
    this.#orphans = earlier.#orphans;
    this.#byId = new Map([...earlier.#byId, ...this.#byId]);
    this.#builders = [...earlier.#builders, ...this.#builders];
    if (earlier.#builders.length > 0) this.#messages = undefined;
  }
}
