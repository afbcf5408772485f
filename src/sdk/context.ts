/** `ctx`: what an agent's code can do, in either authoring style. */
import type { Role } from "../protocol/content.js";
import type { Caller, SessionInfo } from "../protocol/contract.js";
import type { HistoryMessage } from "../protocol/effects.js";
import type { DeltaState } from "../state/delta-state.js";
import type { InboundEvent } from "./events.js";

// Without a type argument, `ctx.state.count += 1` must compile.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type UntypedState = any;

export interface MessageHandle {
  readonly id: string;
  /** Adds text. `final` closes the message. After Stop, any other call rejects. */
  streamToken(text: string, options?: { final?: boolean }): Promise<void>;
}

export interface HistoryOptions {
  /** The most messages to return: 100 by default, 1,000 at most. */
  limit?: number;
  /** Only messages before the one with this id. */
  before?: string;
}

export interface Deadline {
  /** How long to wait for the answer. */
  timeoutMs?: number;
}

export interface ActionRequest extends Deadline {
  name: string;
  arguments?: Record<string, unknown>;
  description?: string;
}

export interface PermissionResult {
  approved: boolean;
  reason?: string;
}

export interface ContinuationResult {
  approved: boolean;
  extensionAmount?: number;
}

export interface ConfigChange {
  timestamp: number;
  changes: Record<string, unknown>;
}

/**
 * If the server dies in mid-turn, or a turn sleeps while it waits, the handler runs again and each
 * call here gives the result it gave before. Nothing is shown or done twice.
 */
export interface Context<State extends object = UntypedState> {
  /** The conversation's JSON state. Every change is stored. Assigning copies. */
  state: State;
  readonly deltaState: DeltaState<State>;

  readonly session: SessionInfo;
  /** Who sent the input being handled. */
  readonly caller: Caller;
  /** Aborted when the current turn is stopped. */
  readonly signal: AbortSignal;

  readonly config: Readonly<Record<string, unknown>>;
  /** The declared keys of `config`. */
  readonly settings: Readonly<Record<string, unknown>>;
  /** Reads a dotted path, such as `"ensemble.model"`. */
  getConfig<Value = unknown>(path: string): Value | undefined;
  getConfig<Value>(path: string, fallback: Value): Value;
  /** The changes to `config` since this instance woke, oldest first. */
  readonly configHistory: readonly ConfigChange[];

  /** Starts a message. It stays open for `streamToken` until it is closed or the turn ends. */
  sendMessage(text?: string, role?: Role | "agent"): Promise<MessageHandle>;
  /** Sends `{ type, payload }` to the branch's clients. */
  emit(type: string, payload?: unknown): Promise<void>;
  /** Announces an event. The branch's clients get it as they do from `emit`. */
  publish(type: string, payload?: unknown): Promise<void>;
  /** The latest finished messages of the branch, oldest first. */
  history(options?: HistoryOptions): Promise<HistoryMessage[]>;
  /** The inputs, for a custom `run()`. A turn lasts until the loop asks for the next one. */
  events(): AsyncIterableIterator<InboundEvent>;
  /** Puts this instance to sleep once the turn has ended. The next input wakes a new one. */
  close(): Promise<void>;

  /** Asks the user, and waits up to 7 days. No answer, or new text instead, counts as a denial. */
  requestPermission(request: ActionRequest): Promise<PermissionResult>;
  /** Asks whether long work should go on. No answer counts as a refusal. */
  requestContinuation(
    request: Deadline & { currentIteration: number; maxIterations: number },
  ): Promise<ContinuationResult>;
  /** Asks the user. Rejects with `RequestExpiredError` or `RequestCancelledError`. */
  ask(question: string, options?: Deadline & { options?: string[] }): Promise<string>;
  /**
   * Runs a tool in one of the user's clients, and waits up to 30 seconds. Resolves with its text
   * or JSON value, or with the list of contents if there are several or one is binary.
   */
  callClientTool<Result = unknown>(
    name: string,
    args?: Record<string, unknown>,
    options?: Deadline,
  ): Promise<Result>;
  /** Asks staff, and does not wait. The decision arrives as the input `review`. */
  requestReview(request: ActionRequest & { role: string }): Promise<{ requestId: string }>;
}

export type AgentContext<State extends object = UntypedState> = Context<State>;
