/** A client of the engine, with no socket between: it watches a branch and runs client tools. */
import { Conversation } from "../client/conversation/conversation.js";
import type { AgentEvent } from "../client/events.js";
import type { StreamOpening, Subscriber } from "../engine/live/feeds.js";
import type { Cursor } from "../engine/live/subscribe.js";
import type { EventPage } from "../engine/log/reader.js";
import type { EventOf, ProtocolEvent } from "../protocol/events.js";

export type ToolRequest = EventOf<"CLIENT_TOOL_INVOKE_REQUEST">;

export class Viewer implements Subscriber {
  readonly events: AgentEvent[] = [];
  readonly conversation: Conversation;
  #generation: string | undefined;
  readonly #toolCalls = new Set<string>();

  constructor(
    readonly agentId: string,
    readonly responderId: string,
    public tools: Set<string>,
    private readonly onToolRequest: (request: ToolRequest) => void,
  ) {
    this.conversation = new Conversation(agentId);
  }

  get cursor(): Cursor {
    return { after: this.events.length, generation: this.#generation };
  }

  open({ reset }: StreamOpening): void {
    if (reset) throw new Error("The log no longer has events that a client was shown.");
  }

  deliver({ first, events }: EventPage, generation: string | undefined): void {
    this.#generation = generation;
    events.forEach((json, index) => {
      const event = { ...(JSON.parse(json) as AgentEvent), sequenceNumber: first + index };
      this.events.push(event);
      this.conversation.apply(event);
    });
  }

  notify(notice: ProtocolEvent): void {
    if (notice.type !== "CLIENT_TOOL_INVOKE_REQUEST") return;
    if (this.#toolCalls.has(notice.requestId)) return;
    this.#toolCalls.add(notice.requestId);
    this.onToolRequest(notice);
  }

  async drained(): Promise<void> {}

  close(): void {}
}
