import {
  answeredRequestId,
  type AgentInputEvent,
  type InputReceipt,
  type InputScope,
  type RequestResponse,
  type RespondResult,
  type TurnInput,
} from "../protocol/inputs.js";
import { ChatManager } from "./chat-manager.js";
import type { ChatSessionOptions, SubscribeOptions } from "./chat-session.js";
import { toConfig, type AgentClientConfig } from "./config.js";
import type { AgentError } from "./errors.js";
import type { AgentCustomEvent, AgentEvent, KnownEvent } from "./events.js";
import { AgentHttpApi } from "./http/api.js";
import { MAIN_BRANCH, type Scope } from "./http/paths.js";
import type { Subscription } from "./live/dispatcher.js";
import { Hub } from "./live/hub.js";
import { isResponse } from "./live/outbox.js";
import type { ConnectionStatus } from "./live/stream.js";
import type { ClientToolRegistry } from "./tools/registry.js";

export interface StartOptions extends ChatSessionOptions, SubscribeOptions {}

export interface SendOptions {
  /** Stops waiting and retrying. It cannot take back what the server already has. */
  signal?: AbortSignal;
}

/** What the server answers to each kind of input. */
export type ResultOf<Input extends AgentInputEvent> = Input extends TurnInput
  ? InputReceipt
  : Input extends RequestResponse
    ? RespondResult
    : undefined;

export class AgentClient extends AgentHttpApi {
  /** The HTTP resources. Each of its methods is on the client too. */
  readonly api: AgentHttpApi = this;
  readonly chat: ChatManager;
  readonly tools: ClientToolRegistry;
  readonly #hub: Hub;

  constructor(baseUrlOrConfig: string | AgentClientConfig) {
    const config = toConfig(baseUrlOrConfig);
    super(config.baseUrl, config);
    this.#hub = new Hub(this.http, config);
    this.chat = new ChatManager(this, this.#hub);
    this.tools = this.#hub.tools;
  }

  get responderId(): string {
    return this.#hub.responderId;
  }

  /** Of the connection that `start` opened. */
  get status(): ConnectionStatus {
    return this.#hub.subscription?.stream.status ?? "disconnected";
  }

  get connected(): boolean {
    return this.status === "connected";
  }

  /** Opens the live connection. Once open, it reconnects and resumes by itself until `stop`. */
  async start({ after, signal, ...ids }: StartOptions): Promise<void> {
    const { agentId, sessionId, branchId = MAIN_BRANCH } = ids;
    await this.#hub.start({ agentId, sessionId, branchId }, { after }, signal);
  }

  /** Closes the live connection. A turn that is running carries on. */
  async stop(): Promise<void> {
    this.#hub.stop();
  }

  abort(): void {
    this.#hub.stop();
  }

  disconnectLive(): void {
    this.#hub.stop();
  }

  /** Resolves once the server has stored the input. It waits for neither the turn nor handlers. */
  run<Input extends AgentInputEvent>(input: Input, options?: SendOptions): Promise<ResultOf<Input>>;
  run(input: AgentInputEvent, { signal }: SendOptions = {}): Promise<unknown> {
    const hub = this.#hub;
    const scope = isResponse(input)
      ? scopeOf(input, hub.requests.scopeOf(answeredRequestId(input)) ?? hub.lastScope)
      : (hub.lastScope = scopeOf(input, hub.lastScope));
    return hub.outbox.send(scope, input, signal);
  }

  submitInput<Input extends AgentInputEvent>(
    input: Input,
    options?: SendOptions,
  ): Promise<ResultOf<Input>> {
    return this.run(input, options);
  }

  /** If a handler returns a promise, later handlers and events wait for it. */
  on<Type extends KnownEvent["type"]>(
    type: Type,
    handler: (event: Extract<KnownEvent, { type: Type }>) => unknown,
  ): Subscription;
  on<Payload = unknown>(
    type: string,
    handler: (event: AgentCustomEvent<Payload>) => unknown,
  ): Subscription;
  on(type: string, handler: (event: never) => unknown): Subscription {
    return this.#hub.dispatcher.on(type, handler as (event: AgentEvent) => unknown);
  }

  /** Hears each event after the handlers of its type. */
  onAny(handler: (event: AgentEvent) => unknown): Subscription {
    return this.#hub.dispatcher.on(undefined, handler);
  }

  /** Hears what no caller could be told, such as a throwing handler or a deleted session. */
  onError(handler: (error: AgentError) => void): Subscription {
    return { dispose: this.#hub.errorListeners.add(handler) };
  }

  /** Hears of each stream of this client as it opens, drops, resumes and closes. */
  onStatus(handler: (status: ConnectionStatus, scope: Scope) => void): Subscription {
    return { dispose: this.#hub.statusListeners.add(handler) };
  }
}

/** An id that is still missing stays empty, and is refused by name when the path is built. */
function scopeOf(input: InputScope, last: Scope | undefined): Scope {
  const { agentId = last?.agentId ?? "", sessionId = last?.sessionId ?? "" } = input;
  const { branchId = sessionId === last?.sessionId ? last.branchId : MAIN_BRANCH } = input;
  return { agentId, sessionId, branchId };
}
