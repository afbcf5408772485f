/** HPD's transport interface, for code that uses one directly. Each is a view of a client. */
import type { AgentInputEvent } from "../protocol/inputs.js";
import { AgentClient, type ResultOf, type SendOptions, type StartOptions } from "./client.js";
import type { AgentClientConfig } from "./config.js";
import type { AgentError } from "./errors.js";
import type { AgentEvent } from "./events.js";
import type { Subscription } from "./live/dispatcher.js";

export type TransportOptions = Omit<AgentClientConfig, "baseUrl" | "transport">;

export abstract class AgentTransport {
  readonly #client: AgentClient;

  protected constructor(config: AgentClientConfig) {
    this.#client = new AgentClient(config);
  }

  get connected(): boolean {
    return this.#client.connected;
  }

  connect(options: StartOptions): Promise<void> {
    return this.#client.start(options);
  }

  submitInput<Input extends AgentInputEvent>(
    input: Input,
    options?: SendOptions,
  ): Promise<ResultOf<Input>> {
    return this.#client.run(input, options);
  }

  disconnect(): void {
    this.#client.disconnectLive();
  }

  onEvent(handler: (event: AgentEvent) => unknown): Subscription {
    return this.#client.onAny(handler);
  }

  onError(handler: (error: AgentError) => void): Subscription {
    return this.#client.onError(handler);
  }

  /** Not called for a drop that the transport recovers from. */
  onClose(handler: () => void): Subscription {
    return this.#client.onStatus((status) => status === "disconnected" && handler());
  }
}

export class SseTransport extends AgentTransport {
  constructor(baseUrl: string, options?: TransportOptions) {
    super({ ...options, baseUrl, transport: "sse" });
  }
}

export class WebSocketTransport extends AgentTransport {
  constructor(baseUrl: string, options?: TransportOptions) {
    super({ ...options, baseUrl, transport: "websocket" });
  }
}
