/** The live half of a client: its streams, and the parts that all of them share. */
import { orderedId } from "../../protocol/ids.js";
import type { AgentClientConfig } from "../config.js";
import { AgentError } from "../errors.js";
import type { Http } from "../http/http.js";
import { scopePath, type Scope } from "../http/paths.js";
import { Listeners } from "../listeners.js";
import { abortable, throwIfAborted } from "../retry.js";
import { ClientToolRegistry } from "../tools/registry.js";
import { Dispatcher } from "./dispatcher.js";
import { Outbox } from "./outbox.js";
import { Requests } from "./requests.js";
import { Stream, type ConnectionStatus, type Cursor } from "./stream.js";

const DEFAULT_RETRY_FOR_MS = 60_000;

/** @internal What `start` opened. */
interface LiveSubscription {
  stream: Stream;
  signal: AbortSignal | undefined;
  release: () => void;
}

/** @internal */
export class Hub {
  readonly responderId: string;
  /** By the path of their scope. */
  readonly streams = new Map<string, Stream>();
  readonly errorListeners = new Listeners<[AgentError]>();
  readonly statusListeners = new Listeners<[ConnectionStatus, Scope]>();
  /** For failures that no caller is waiting to hear of. */
  readonly report = (error: AgentError): void => {
    if (!this.errorListeners.call(error)) console.error(error);
  };
  readonly dispatcher = new Dispatcher(this.report);
  readonly outbox = new Outbox(this);
  readonly requests = new Requests(this);
  // Waiting a microtask makes one declaration of several changes in a row.
  readonly tools = new ClientToolRegistry(() =>
    queueMicrotask(() => this.streams.forEach((stream) => stream.declareTools())),
  );
  /** Fills in the ids that an input leaves out. */
  lastScope: Scope | undefined;
  subscription: LiveSubscription | undefined;

  constructor(
    readonly http: Http,
    readonly config: AgentClientConfig,
  ) {
    this.responderId = config.responderId ?? orderedId();
  }

  get capabilities(): string[] {
    return [...(this.config.capabilities ?? []), ...this.tools.capabilities];
  }

  /** Until when something that begins now is tried again. */
  retryDeadline(): number {
    return Date.now() + (this.config.retryForMs ?? DEFAULT_RETRY_FOR_MS);
  }

  /** The scope's stream, opened at `cursor` if there is none. Hold it, or wait for a run on it. */
  streamFor(scope: Scope, cursor?: Cursor): Stream {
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
    await abortable(stream.opened.promise, signal);

    const { after = Infinity } = cursor;
    if (isShared && after < stream.cursor.after!) stream.rewind(after);
    return stream.cursor;
  }

  /** Makes `stream` the subscription, in place of any other. */
  subscribe(stream: Stream, signal: AbortSignal | undefined): void {
    const earlier = this.subscription;
    const hearStatus = (status: ConnectionStatus): void => {
      if (status === "disconnected" && this.subscription?.stream === stream) {
        this.subscription = undefined;
      }
    };
    this.subscription = { stream, signal, release: stream.hold({ hearStatus }, signal) };
    this.lastScope = stream.scope;
    earlier?.release();
  }

  stop(): void {
    const { subscription } = this;
    subscription?.release();
    subscription?.stream.closeUnlessHeld();
  }
}
