/** Makes sure that a request, however often the server offers it, is heard once and run once. */
import { requestIdOf } from "../../protocol/events.js";
import type { ClientToolInvokeResponse } from "../../protocol/inputs.js";
import { isTransient, type AgentError } from "../errors.js";
import {
  isQuestionEvent,
  isRequestEndEvent,
  type AgentEvent,
  type ClientToolInvokeRequest,
} from "../events.js";
import type { Scope } from "../http/paths.js";
import { Recent } from "../recent.js";
import { createErrorResponse } from "../tools/builders.js";
import type { Hub } from "./hub.js";

const REMEMBERED_REQUESTS = 1000;

/** @internal */
interface RequestRecord {
  scope: Scope;
  hasEnded?: boolean;
  /** Set if it came as a notice, which handlers need not hear once the request has ended. */
  notice?: AgentEvent;
  /** A client tool's answer, kept in case the server did not get it. */
  answer?: Promise<ClientToolInvokeResponse>;
}

/** @internal */
export class Requests {
  readonly #records = new Recent<RequestRecord>(REMEMBERED_REQUESTS);

  constructor(private readonly hub: Hub) {}

  scopeOf(requestId: string): Scope | undefined {
    return this.#records.get(requestId)?.scope;
  }

  /** Takes note of an event, and says who should hear it. */
  admit(event: AgentEvent, scope: Scope): "everyone" | "holders" | "nobody" {
    if (isRequestEndEvent(event)) {
      const notice = this.#records.get(event.requestId)?.notice;
      if (notice) this.hub.dispatcher.queue.delete(notice);
      this.#records.set(event.requestId, { scope, hasEnded: true });
      return "everyone";
    }
    const isToolCall = event.type === "CLIENT_TOOL_INVOKE_REQUEST";
    if (!isToolCall && !isQuestionEvent(event)) return "everyone";

    const requestId = requestIdOf(event);
    const known = this.#records.get(requestId);
    const record = known ?? { scope };
    this.#records.set(requestId, record);
    if (event.sequenceNumber !== undefined) return "everyone";
    if (record.hasEnded) return "nobody";

    record.notice ??= event;
    if (isToolCall && this.#isForThisClient(event)) {
      record.answer ??= this.hub.tools.handleInvoke(event);
      this.#sendAnswer(record.answer, scope).catch(this.hub.report);
    }
    return known ? "holders" : "everyone";
  }

  #isForThisClient({ responsePolicy, target = {} }: ClientToolInvokeRequest): boolean {
    if (responsePolicy !== "targetedResponder") return true;
    const { responderId, config, capabilities } = this.hub;
    const { responderGroup, requiredCapabilities = [] } = target;
    return (
      (target.responderId ?? responderId) === responderId &&
      (!responderGroup || (config.responderGroups ?? []).includes(responderGroup)) &&
      requiredCapabilities.every((capability) => capabilities.includes(capability))
    );
  }

  async #sendAnswer(answer: Promise<ClientToolInvokeResponse>, scope: Scope): Promise<void> {
    const response = await answer;
    try {
      await this.hub.outbox.send(scope, response);
    } catch (thrown) {
      const error = thrown as AgentError;
      if (isTransient(error)) throw error;
      // The result is too large or not JSON. Saying so spares the turn a wait for its deadline.
      this.hub.report(error);
      await this.hub.outbox.send(scope, createErrorResponse(response.requestId, error.message));
    }
  }
}
