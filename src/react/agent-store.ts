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

  /** A switch that nobody awaits, so it outlasts an outage, and a refusal is shown as `error`. */
  follow(branchId: string): () => void {
    const controller = new AbortController();
    const { signal } = controller;
    retrying(() => this.actions.switchBranch(branchId), Infinity, signal).catch(
      (error: AgentError) => signal.aborted || this.#fail(error),
    );
    return () => controller.abort();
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
    this.#recover();
    return { ...receipt, sessionId: this.#chat.sessionId };
  }

  async #moved<Result>(move: Promise<Result>): Promise<Result> {
    const result = await move;
    this.#recover();
    return result;
  }

  /** The server has taken something, so whatever it refused before may work now. */
  #recover(): void {
    const conversation = this.#conversation;
    const isFollowing = conversation && conversation.connection !== "disconnected";
    if (this.#failure && !isFollowing && this.#lifetime) void this.#watch(this.#lifetime.signal);
    this.#failure = undefined;
    this.#update();
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { limit } = this.options;
    try {
      const watch = (): Promise<LiveConversation<State>> => this.#chat.watch({ limit, signal });
      const conversation = await retrying(watch, Infinity, signal);
      if (signal.aborted) return;
      conversation.subscribe(() => {
        if (signal.aborted) return;
        if (conversation.failure) this.#fail(conversation.failure);
        else this.#update();
      });
      // A refused switch may have started this, while an earlier watch was still loading.
      this.#conversation?.close();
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
