/** One session as a store that React can subscribe to. Making one has no effect outside it. */
import type { AgentError, ChatSession, LiveConversation, RunError } from "../client/index.js";
import { Listeners } from "../client/listeners.js";
import { retrying } from "../client/retry.js";
import { orderedId } from "../protocol/ids.js";
import type { AgentActions, AgentSnapshot, Sent, UseAgentOptions } from "./types.js";

const NONE = Object.freeze([]);

export class AgentStore<State> {
  readonly #listeners = new Listeners<[]>();
  readonly #chat: ChatSession;
  #hasSession: boolean;
  /** Set while it is mounted. */
  #lifetime: AbortController | undefined;
  #conversation: LiveConversation<State> | undefined;
  #failure: RunError | undefined;
  #snapshot: AgentSnapshot<State>;

  constructor(readonly options: UseAgentOptions) {
    const { client, agentId, sessionId, branchId } = options;
    this.#chat = client.chat.session({ agentId, sessionId: sessionId ?? orderedId(), branchId });
    this.#hasSession = sessionId !== undefined;
    this.#snapshot = this.#read();
  }

  readonly subscribe = (listener: () => void): (() => void) => this.#listeners.add(listener);

  readonly getSnapshot = (): AgentSnapshot<State> => this.#snapshot;

  readonly actions: AgentActions = {
    send: async (text, options) => this.#sent(await this.#begin().submitText(text, options)),
    sendEvent: async (...input) => this.#sent(await this.#begin().sendEvent(...input)),
    stop: () => this.#chat.cancelActiveTurn(),
    respond: (request, answer) => this.#chat.respond(request, answer),
    edit: (messageId, text) => this.#moved(this.#chat.edit(messageId, text)),
    regenerate: (messageId) => this.#moved(this.#chat.regenerate(messageId)),
    switchBranch: (branchId) => this.#moved(this.#chat.switchBranch(branchId)),
    loadEarlier: async () => this.#conversation?.loadEarlier(),
  };

  /** Follows the session until the function that it returns is called. It may be done again. */
  mount(): () => void {
    const lifetime = (this.#lifetime = new AbortController());
    if (this.#hasSession) void this.#watch(lifetime.signal);
    return () => {
      this.#lifetime = undefined;
      lifetime.abort();
    };
  }

  /** A switch that nobody awaits, so its failure is shown as `error`. */
  follow(branchId: string): void {
    this.actions.switchBranch(branchId).catch((error: AgentError) => this.#fail(error));
  }

  #begin(): ChatSession {
    if (!this.#hasSession) {
      this.#hasSession = true;
      if (this.#lifetime) void this.#watch(this.#lifetime.signal);
      this.#update();
    }
    return this.#chat;
  }

  #sent(receipt: Omit<Sent, "sessionId">): Sent {
    return { ...receipt, sessionId: this.#chat.sessionId };
  }

  async #moved<Result>(move: Promise<Result>): Promise<Result> {
    const result = await move;
    const hasFailedToLoad = this.#failure && !this.#conversation;
    this.#failure = undefined;
    if (hasFailedToLoad && this.#lifetime) void this.#watch(this.#lifetime.signal);
    this.#update();
    return result;
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { limit } = this.options;
    try {
      const watch = (): Promise<LiveConversation<State>> => this.#chat.watch({ limit, signal });
      const conversation = await retrying(watch, Infinity, signal);
      if (signal.aborted) return;
      conversation.subscribe(() => signal.aborted || this.#update());
      this.#conversation = conversation;
      this.#failure = undefined;
      this.#update();
    } catch (error) {
      if (!signal.aborted) this.#fail(error as AgentError);
    }
  }

  #fail({ serverCode, code, message }: AgentError): void {
    this.#failure = { type: serverCode ?? code, message };
    this.#update();
  }

  /** Most events change nothing that a page shows, and those cause no render. */
  #update(): void {
    const next = this.#read();
    const keys = Object.keys(next) as (keyof typeof next)[];
    if (keys.every((key) => next[key] === this.#snapshot[key])) return;
    this.#snapshot = next;
    this.#listeners.call();
  }

  #read(): AgentSnapshot<State> {
    const conversation = this.#conversation;
    const isLoading = this.#hasSession && !this.#failure;
    return {
      messages: conversation?.messages ?? NONE,
      state: conversation?.state,
      status: conversation?.status ?? (isLoading ? "loading" : "idle"),
      requests: conversation?.requests ?? NONE,
      error: this.#failure ?? conversation?.error,
      connection: conversation?.connection ?? (isLoading ? "connecting" : "disconnected"),
      sessionId: this.#hasSession ? this.#chat.sessionId : undefined,
      branchId: (conversation ?? this.#chat).branchId,
      hasEarlier: conversation?.hasEarlier ?? false,
    };
  }
}
