/** One agent on one branch, so that calls need not repeat the three ids. */
import type { QuestionEvent } from "../protocol/events.js";
import {
  isProtocolType,
  type InputReceipt,
  type RespondResult,
  type TurnInput,
} from "../protocol/inputs.js";
import type { JsonObject } from "../protocol/json.js";
import { OneAtATime } from "../protocol/one-at-a-time.js";
import type {
  Branch,
  BranchRun,
  EventRange,
  ForkedBranch,
  Session,
  SharedState,
  SignedUrl,
} from "../protocol/resources.js";
import type { RunConfig } from "../protocol/run-config.js";
import { responseTo, type AnswerTo } from "./answers.js";
import { uploadAttachments, type AttachmentSource } from "./attachments.js";
import type { AgentClient, SendOptions } from "./client.js";
import { LiveConversation, type WatchOptions } from "./conversation/live-conversation.js";
import { createValidationError } from "./errors.js";
import type { AgentEvent } from "./events.js";
import { readBack } from "./history.js";
import { toJson } from "./http/http.js";
import { MAIN_BRANCH, scopePath, type Scope } from "./http/paths.js";
import type { Hub } from "./live/hub.js";
import type { RunCompletedEvent } from "./live/runs.js";
import type { Cursor } from "./live/stream.js";
import { abortable, throwIfAborted } from "./retry.js";

/** A new fork's `BRANCH_FORKED` is near the end of its log. */
const FORK_PAGE_EVENTS = 16;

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
  /** Files to upload first, or files that the branch already has. */
  attachments?: Iterable<AttachmentSource>;
  /** Accepted for HPD code, and without effect: the server echoes the user's message. */
  optimisticUserMessage?: boolean;
}

export interface CancelOptions extends SendOptions {
  reason?: string;
  eventFlowId?: string;
  /** Stops this run, active or queued, instead of the active one. */
  runtimeRunId?: string;
}

/** A fork, and the run that has begun on it. */
export type ResentBranch = ForkedBranch & InputReceipt;

/** @internal */
interface Bookmark {
  path: string;
  cursor: Cursor;
}

export class ChatSession {
  readonly agentId: string;
  sessionId: string;
  branchId: string;
  /** How far this chat has read: through history, or through a subscription. */
  #read: Bookmark | undefined;
  #watched: Pick<LiveConversation, "connection" | "close" | "move">[] = [];
  /** Each move starts from where the one before it ended. */
  readonly #moves = new OneAtATime();
  #queued = 0;

  /** @internal Use `client.chat.open()` or `client.chat.session()`. */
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
    throwIfAborted(options.signal);
    const conversation = new LiveConversation<State>(this.client, this.hub, this.#scope, options);
    const open = this.#watched.filter(({ connection }) => connection !== "disconnected");
    this.#watched = [...open, conversation];
    await conversation.opened;
    return conversation;
  }

  /** Resolves once the server has stored the input, which is before the turn ends. */
  submitText(text: string, options: SubmitTextOptions = {}): Promise<InputReceipt> {
    const { runConfig, inputId, signal } = options;
    const input = { type: "USER_TEXT_INPUT", text, runConfig, inputId } as const;
    // Copied now, since a page clears its file input as soon as it has sent.
    return this.#send(input, signal, [...(options.attachments ?? [])]);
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
    return this.#send({ type, payload, runConfig, inputId }, signal, []);
  }

  /** Moves to a new branch, in which this message of the user's had another text. */
  edit(messageId: string, text: string): Promise<ResentBranch> {
    return this.#resend(messageId, text);
  }

  /** Moves to a new branch, in which this message's turn is taken again. */
  regenerate(messageId: string): Promise<ResentBranch> {
    return this.#resend(messageId);
  }

  /** Moves this chat, with its subscription and its watched conversations. */
  switchBranch(branchId: string): Promise<void> {
    return this.#inOrder(() => this.#move(branchId, {}));
  }

  async respond<Question extends QuestionEvent>(
    request: Question,
    answer: AnswerTo<Question>,
    { signal }: SendOptions = {},
  ): Promise<RespondResult> {
    return this.hub.outbox.send(this.#scope, responseTo(request, answer), signal);
  }

  cancelActiveTurn(options: CancelOptions = {}): Promise<void> {
    const { reason = "Stopped by the user.", signal, ...run } = options;
    const input = { ...run, type: "INTERRUPTION_REQUEST", source: "User", reason } as const;
    return this.hub.outbox.send(this.#scope, input, signal);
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

  getSiblings(): Promise<Branch[]> {
    return this.client.getBranchSiblings(this.sessionId, this.branchId);
  }

  getContentUrl(contentId: string): Promise<SignedUrl> {
    return this.client.getContentUrl(this.sessionId, this.branchId, contentId);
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

  #inOrder<Result>(step: () => Promise<Result>): Promise<Result> {
    this.#queued++;
    return this.#moves.run(() => step().finally(() => this.#queued--));
  }

  /** An input that is sent during a move belongs on the branch where that ends. */
  async #send(
    input: TurnInput,
    signal: AbortSignal | undefined,
    files: AttachmentSource[],
  ): Promise<InputReceipt> {
    const before = this.#nextScope();
    const send = (input: TurnInput): Promise<InputReceipt> => {
      const scope = this.sessionId === before.sessionId ? this.#scope : before;
      const upload = (deadline: number): Promise<string[]> =>
        uploadAttachments(this.client, scope, files, deadline, signal);
      return this.hub.outbox.send(scope, input, signal, files.length > 0 ? upload : undefined);
    };
    if (this.#queued === 0) return send(input);
    // Its owner may change it meanwhile.
    const copy = JSON.parse(toJson(input)) as TurnInput;
    // In a list, so that the next step need not wait for the server.
    const started = this.#inOrder(async () => [send(copy)]);
    return abortable(
      started.then(([sent]) => sent!),
      signal,
    );
  }

  #resend(beforeMessageId: string, text?: string): Promise<ResentBranch> {
    return this.#inOrder(async () => {
      const { client } = this;
      const scope = this.#scope;
      const { agentId, sessionId, branchId } = scope;
      const resend = { text, responderId: this.hub.responderId };
      const request = { agentId, beforeMessageId, resend };
      const fork = await client.forkBranch(sessionId, branchId, request);
      const lastPage = { before: fork.sequenceNumber + 1, limit: FORK_PAGE_EVENTS };
      const events = await readBack(client, { ...scope, branchId: fork.id }, lastPage, isFork);
      await this.#move(fork.id, { after: events.findLast(isFork)!.sequenceNumber! - 1 });
      return fork as ResentBranch;
    });
  }

  /** The old stream is kept until the new one has opened, so a failure leaves all as it was. */
  async #move(branchId: string, cursor: Cursor): Promise<void> {
    const { hub, branchId: oldBranchId } = this;
    if (branchId === oldBranchId) return;
    const from = scopePath(this.#scope);
    const path = scopePath({ ...this.#scope, branchId });
    const oldRead = this.#read;
    // At once, because a handler may answer the new branch's very first events.
    this.branchId = branchId;
    const scope = this.#nextScope();
    this.#read = { path, cursor };
    if (!hub.streams.has(from)) return;

    const stream = hub.streamFor(scope, cursor);
    const release = stream.hold({});
    try {
      await stream.opened.promise.catch((error: unknown) => {
        this.branchId = oldBranchId;
        this.#read = oldRead;
        this.#nextScope();
        throw error;
      });
      this.#read = { path, cursor: stream.cursor };
      const { subscription } = hub;
      if (subscription?.stream.path === from) hub.subscribe(stream, subscription.signal);
      await Promise.all(this.#watched.map((conversation) => conversation.move(from, stream)));
    } finally {
      release();
    }
  }
}

function isFork({ type }: AgentEvent): boolean {
  return type === "BRANCH_FORKED";
}
