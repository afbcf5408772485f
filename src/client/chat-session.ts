/** One agent on one branch, so that calls need not repeat the three ids. */
import type { QuestionEvent } from "../protocol/events.js";
import { isProtocolType, type InputReceipt, type RespondResult } from "../protocol/inputs.js";
import type { JsonObject } from "../protocol/json.js";
import type { BranchRun, EventRange, Session, SharedState } from "../protocol/resources.js";
import type { RunConfig } from "../protocol/run-config.js";
import { responseTo, type AnswerTo } from "./answers.js";
import type { AgentClient, SendOptions } from "./client.js";
import { LiveConversation, type WatchOptions } from "./conversation/live-conversation.js";
import { createValidationError } from "./errors.js";
import type { AgentEvent } from "./events.js";
import { MAIN_BRANCH, scopePath, type Scope } from "./http/paths.js";
import type { Cursor } from "./live/connection.js";
import type { Hub } from "./live/hub.js";
import type { RunCompletedEvent } from "./live/runs.js";
import { throwIfAborted } from "./retry.js";

export interface ChatSessionOptions {
  agentId: string;
  sessionId: string;
  branchId?: string;
}

export interface SubscribeOptions {
  /** Replay the events after this sequence number first. */
  after?: number;
  /** Closes the connection, while it opens or at any time after. */
  signal?: AbortSignal;
}

export interface TurnOptions extends SendOptions {
  runConfig?: RunConfig;
  /** Give your own to make a send safe to repeat even after a reload. */
  inputId?: string;
}

export interface SubmitTextOptions extends TurnOptions {
  /** Accepted for HPD code, and without effect: the server echoes the user's message. */
  optimisticUserMessage?: boolean;
}

export interface CancelOptions extends SendOptions {
  reason?: string;
  eventFlowId?: string;
  /** Stops this run, active or queued, instead of the active one. */
  runtimeRunId?: string;
}

export class ChatSession {
  readonly agentId: string;
  sessionId: string;
  branchId: string;
  /** How far this chat has read: through history, or through a subscription. */
  #read: { path: string; cursor: Cursor } | undefined;
  #watched: Pick<LiveConversation, "connection" | "close">[] = [];

  /** Use `client.chat.open()` or `client.chat.session()`. */
  constructor(
    private readonly client: AgentClient,
    private readonly hub: Hub,
    { agentId, sessionId, branchId = MAIN_BRANCH }: ChatSessionOptions,
  ) {
    this.agentId = agentId;
    this.sessionId = sessionId;
    this.branchId = branchId;
  }

  get #scope(): Scope {
    return { agentId: this.agentId, sessionId: this.sessionId, branchId: this.branchId };
  }

  /** Resumes after the last event that this chat has read, or else starts at the present. */
  async subscribeLive({ after, signal }: SubscribeOptions = {}): Promise<void> {
    const path = scopePath(this.#scope);
    const resume = after === undefined && this.#read?.path === path ? this.#read.cursor : { after };
    this.#read = { path, cursor: await this.hub.start(this.#scope, resume, signal) };
  }

  async disconnectLive(): Promise<void> {
    this.hub.stop();
  }

  /** The transcript and the state, loaded and kept up to date until it is closed. */
  async watch<State = JsonObject>(options: WatchOptions = {}): Promise<LiveConversation<State>> {
    const opened = await LiveConversation.open<State>(this.client, this.hub, this.#scope, options);
    this.#watched = [...this.#watched.filter((old) => old.connection !== "disconnected"), opened];
    return opened;
  }

  /** Resolves once the server has stored the input, which is before the turn ends. */
  submitText(text: string, options: SubmitTextOptions = {}): Promise<InputReceipt> {
    const { runConfig, inputId, signal } = options;
    const input = { type: "USER_TEXT_INPUT", text, runConfig, inputId } as const;
    return this.hub.outbox.startTurn(this.#nextScope(), input, signal);
  }

  sendText(text: string, options?: SubmitTextOptions): Promise<InputReceipt> {
    return this.submitText(text, options);
  }

  /** Starts a turn with an event for the agent's own handlers. */
  async sendEvent(
    type: string,
    payload: unknown = null,
    { runConfig, inputId, signal }: TurnOptions = {},
  ): Promise<InputReceipt> {
    if (isProtocolType(type)) {
      throw createValidationError(`Names in capitals, like "${type}", belong to the protocol.`);
    }
    const input = { type, payload, runConfig, inputId };
    return this.hub.outbox.startTurn(this.#nextScope(), input, signal);
  }

  async respond<Question extends QuestionEvent>(
    request: Question,
    answer: AnswerTo<Question>,
    { signal }: SendOptions = {},
  ): Promise<RespondResult> {
    return this.hub.outbox.answer(this.#scope, responseTo(request, answer), signal);
  }

  cancelActiveTurn(options: CancelOptions = {}): Promise<void> {
    const { reason = "Stopped by the user.", signal, ...run } = options;
    const input = { ...run, type: "INTERRUPTION_REQUEST", source: "User", reason } as const;
    return this.hub.outbox.stop(this.#scope, input, signal);
  }

  /**
   * Resolves when the run has ended, however it ended and however long ago. It does not wait
   * behind event handlers, so they may await it. If no stream is open, it opens one meanwhile.
   */
  async waitForRun(runtimeRunId: string, { signal }: SendOptions = {}): Promise<RunCompletedEvent> {
    throwIfAborted(signal);
    return this.hub.streamFor(this.#scope).waitForRun(runtimeRunId, signal);
  }

  async getBranchEvents(range: EventRange = {}): Promise<AgentEvent[]> {
    const path = scopePath(this.#scope);
    const events = await this.client.getBranchEvents(this.sessionId, this.branchId, range);
    const isSubscribed = this.hub.subscription?.stream.path === path;
    const isPagingBack = range.before !== undefined && this.#read?.path === path;
    if (!isSubscribed && !isPagingBack) {
      this.#read = { path, cursor: { after: events.at(-1)?.sequenceNumber ?? range.after ?? 0 } };
    }
    return events;
  }

  getState<State = JsonObject>(): Promise<SharedState<State>> {
    return this.client.getState(this.agentId, this.sessionId, this.branchId);
  }

  getRuns(): Promise<BranchRun[]> {
    return this.client.getBranchRuns(this.agentId, this.sessionId, this.branchId);
  }

  getActiveRun(): Promise<BranchRun | null> {
    return this.client.getActiveBranchRun(this.agentId, this.sessionId, this.branchId);
  }

  getRun(runtimeRunId: string): Promise<BranchRun | null> {
    return this.client.getBranchRun(this.agentId, this.sessionId, this.branchId, runtimeRunId);
  }

  refreshSession(): Promise<Session | null> {
    return this.client.getSession(this.sessionId);
  }

  /** Changes the ids for later calls. Streams that are open stay where they are. */
  switchSession(sessionId: string, branchId = MAIN_BRANCH): void {
    this.sessionId = sessionId;
    this.branchId = branchId;
  }

  /** Closes the conversations that `watch` gave. */
  dispose(): void {
    for (const conversation of this.#watched.splice(0)) conversation.close();
  }

  #nextScope(): Scope {
    return (this.hub.lastScope = this.#scope);
  }
}
