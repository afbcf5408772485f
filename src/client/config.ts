export interface HttpOptions {
  /** Sent on every HTTP request, SSE included, and never on a WebSocket. */
  headers?: Record<string, string>;
  credentials?: "omit" | "same-origin" | "include";
  /** A function is called for each request and connection, and once more after a 401. */
  token?: string | (() => string | Promise<string>);
  fetch?: typeof fetch;
}

export interface AgentClientConfig extends HttpOptions {
  /** May have a path prefix. In a browser it may be relative. */
  baseUrl: string;
  /**
   * By default SSE in Node. In a browser, WebSocket unless `headers` are set, with SSE as the
   * fallback: an SSE stream holds one of the six connections that all of a site's tabs share.
   */
  transport?: "sse" | "websocket";
  WebSocket?: WebSocketClass;
  /** Names this client for client tool calls. Unique by default; never share it between tabs. */
  responderId?: string;
  responderGroups?: string[];
  capabilities?: string[];
  /** How long an input, or a first connection, is tried again. A minute by default. */
  retryForMs?: number;
}

/** The browser's `WebSocket`, or one that behaves like it, such as that of the `ws` package. */
export type WebSocketClass = new (
  url: string,
  protocols: string[],
) => { send(text: string): void; close(): void };

export function toConfig(config: string | AgentClientConfig): AgentClientConfig {
  return typeof config === "string" ? { baseUrl: config } : config;
}
