/** `ctx`: what an agent's code can do, in either authoring style. */
import type { Role } from "../protocol/content.js";
import type { Caller, SessionInfo } from "../protocol/contract.js";
import type { HistoryMessage } from "../protocol/effects.js";
import type { Duration } from "../protocol/duration.js";
import type { Attachment } from "../protocol/resources.js";
import type { DeltaState } from "../state/delta-state.js";
import type { CubbyHandle } from "./cubby.js";
import type { InboundEvent } from "./events.js";
import type { CubbyAlias, Models, PayloadArguments, Settings } from "./known.js";
import type { ReplyOptions, ReplyResult } from "./models.js";
import type { Sandboxes } from "./sandbox.js";

// Without a type argument, `ctx.state.count += 1` must compile.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type UntypedState = any;

/** A fallback of `"dry"` says that the value is a string, not that it is `"dry"`. */
type Widened<Value> = Value extends string
  ? string
  : Value extends number
    ? number
    : Value extends boolean
      ? boolean
      : Value;

export interface MessageHandle {
  readonly id: string;
  /** Adds text. `final` closes the message. After Stop, any other call rejects. */
  streamToken(text: string, options?: { final?: boolean }): Promise<void>;
  /** Adds a file of this branch to the message. */
  attach(file: Attachment | string): Promise<void>;
}

/** The branch's files: what users uploaded, and what agents wrote. They fork with the branch. */
export interface Files {
  read(file: Attachment | string): Promise<Uint8Array<ArrayBuffer>>;
  /** Stores a new file. By default its type follows from its name. */
  write(
    name: string,
    data: Uint8Array | ArrayBuffer | string,
    options?: { contentType?: string },
  ): Promise<Attachment>;
}

export type ScheduleTime =
  /** The last is a `Temporal.Duration` of days or smaller units. */
  | { in: Duration | { total(unit: "milliseconds"): number } }
  /** The last is a `Temporal.Instant` or `Temporal.ZonedDateTime`. */
  | { at: Date | number | string | { readonly epochMilliseconds: number } }
  /** Five fields, or six with seconds. The time zone is an IANA name, UTC by default. */
  | { cron: string; timeZone?: string };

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
  /** The declared keys of `config`, and the secrets, which `config` does not have. */
  readonly settings: Settings;
  /** Reads a dotted path, such as `"ensemble.model"`. */
  getConfig<Value = unknown>(path: string): Value | undefined;
  getConfig<Value>(path: string, fallback: Value): Widened<Value>;
  /** The changes to `config` since this instance woke, oldest first. */
  readonly configHistory: readonly ConfigChange[];

  /** Starts a message. It stays open for `streamToken` until it is closed or the turn ends. */
  sendMessage(text?: string, role?: Role | "agent"): Promise<MessageHandle>;
  /** Sends `{ type, payload }` to the branch's clients. */
  emit<Type extends string>(type: Type, ...payload: PayloadArguments<Type>): Promise<void>;
  /** The same, and it also becomes an input for each agent that subscribes to it. */
  publish<Type extends string>(type: Type, ...payload: PayloadArguments<Type>): Promise<void>;
  /** The latest finished messages of the branch, oldest first. */
  history(options?: HistoryOptions): Promise<HistoryMessage[]>;
  /** The inputs, for a custom `run()`. A turn lasts until the loop asks for the next one. */
  events(): AsyncIterableIterator<InboundEvent>;
  /** Puts this instance to sleep once the turn has ended. The next input wakes a new one. */
  close(): Promise<void>;

  /** The models that `dormer.config.ts` declares, by alias. */
  readonly models: Models;
  /** Answers with a model, streaming to the clients and running the tools that it calls. */
  reply(options?: ReplyOptions): Promise<ReplyResult>;

  /** A SQLite database that `dormer.config.ts` declares. */
  cubby(alias: CubbyAlias): CubbyHandle;
  readonly files: Files;
  /** Workspaces with a history, in which commands run confined. */
  readonly sandboxes: Sandboxes;
  /**
   * Sends this agent the input `schedule`, with `{ key, payload }`, even if it sleeps. It replaces
   * any schedule with the same key. Resolves with the first time that it is due.
   */
  schedule(key: string, when: ScheduleTime, payload?: unknown): Promise<{ at: string }>;
  /** Resolves with whether there was such a schedule. */
  unschedule(key: string): Promise<boolean>;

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
