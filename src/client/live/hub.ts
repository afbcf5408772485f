/** The live half of a client: its streams, and the parts that all of them share. */
import type { StreamQuery } from "../../protocol/frames.js";
import type { AgentClientConfig } from "../config.js";
import { AgentError, isRefusal } from "../errors.js";
import type { Http } from "../http/http.js";
import { scopePath, type Scope } from "../http/paths.js";
import { Listeners } from "../listeners.js";
import { abortable, throwIfAborted } from "../retry.js";
import { ClientToolRegistry } from "../tools/registry.js";
import type { ConnectionStatus, Cursor } from "./connection.js";
import { Dispatcher } from "./dispatcher.js";
import { Outbox } from "./outbox.js";
import { Requests } from "./requests.js";
import { Stream } from "./stream.js";

export class Hub {
  readonly responderId: string;
  /** By the path of their scope. */
  readonly streams = new Map<string, Stream>();
  readonly dispatcher = new Dispatcher((error) => this.report(error));
  readonly outbox = new Outbox(this);
  readonly requests = new Requests(this);
  readonly errorListeners = new Listeners<[AgentError]>();
  readonly statusListeners = new Listeners<[ConnectionStatus, Scope]>();
  // Waiting a microtask makes one declaration of several changes in a row.
  readonly tools = new ClientToolRegistry(() =>
    queueMicrotask(() => this.streams.forEach((stream) => this.declareTools(stream))),
  );
  /** Fills in the ids that an input leaves out. */
  lastScope: Scope | undefined;
  /** What `start` opened. */
  subscription: { stream: Stream; signal?: AbortSignal; release: () => void } | undefined;

  constructor(
    readonly http: Http,
    readonly config: AgentClientConfig,
  ) {
    // `crypto.randomUUID` is missing on pages served over plain HTTP.
    this.responderId = config.responderId ?? crypto.getRandomValues(new Uint32Array(3)).join("-");
  }

  get capabilities(): string[] {
    return [...(this.config.capabilities ?? []), ...this.tools.capabilities];
  }

  /** The scope's stream, opened at `cursor` if there is none. Hold it, or wait for a run on it. */
  streamFor(scope: Scope, cursor: Cursor = {}): Stream {
    const path = scopePath(scope);
    let stream = this.streams.get(path);
    if (!stream) {
      stream = new Stream(scope, { ...cursor }, this);
      this.streams.set(path, stream);
      this.statusListeners.call(stream.status, scope);
    }
    return stream;
  }

  /** Resolves with the stream's cursor, which keeps moving. */
  async start(scope: Scope, cursor: Cursor, signal: AbortSignal | undefined): Promise<Cursor> {
    throwIfAborted(signal);
    if (this.subscription) {
      const message = "This client is already connected. Call stop() first, or use chat.watch().";
      throw new AgentError(message, "ALREADY_CONNECTED");
    }
    const isShared = this.streams.has(scopePath(scope));
    const stream = this.streamFor(scope, cursor);
    this.subscribe(stream, signal);
    await abortable(stream.opened, signal);

    const { connection } = stream;
    const { after = Infinity } = cursor;
    if (isShared && after < connection.cursor.after!) connection.rewind(after);
    return connection.cursor;
  }

  /** Makes `stream` the subscription, in place of any other. */
  subscribe(stream: Stream, signal: AbortSignal | undefined): void {
    const earlier = this.subscription;
    const onStatus = (status: ConnectionStatus): void => {
      if (status === "disconnected" && this.subscription?.stream === stream) {
        this.subscription = undefined;
      }
    };
    this.subscription = { stream, signal, release: stream.hold({ onStatus }, signal) };
    this.lastScope = stream.scope;
    earlier?.release();
  }

  stop(): void {
    const { subscription } = this;
    subscription?.release();
    subscription?.stream.closeUnlessHeld();
  }

  /** What a stream tells the server as it connects. */
  identify(stream: Stream): Pick<StreamQuery, "responderId" | "tools"> {
    stream.declaredTools = stream.toolsAtConnect = this.tools.names.join();
    return { responderId: this.responderId, tools: stream.declaredTools || undefined };
  }

  /** Tells the server of the registered tools, unless it knows them. */
  declareTools(stream: Stream): void {
    const tools = this.tools.names;
    if (tools.join() === stream.declaredTools) return;
    stream.declaredTools = tools.join();
    const { responderId } = this;
    this.outbox
      .declare(
        stream.scope,
        { type: "CLIENT_TOOLS_DECLARATION", responderId, tools },
        stream.signal,
      )
      .catch((error: AgentError) => {
        // Anything else means that the stream is down, and it declares them as it reconnects.
        if (isRefusal(error) && stream.status === "connected") this.report(error);
      });
  }

  onStatus(stream: Stream): void {
    if (stream.status === "connected") {
      // A declaration made while connecting may have reached the server before the stream did.
      stream.declaredTools = stream.toolsAtConnect;
      this.declareTools(stream);
    }
    this.statusListeners.call(stream.status, stream.scope);
  }

  /** For failures that no caller is waiting to hear of. */
  report(error: AgentError): void {
    if (this.errorListeners.isEmpty) console.error(error);
    else this.errorListeners.call(error);
  }
}
