/**
 * What the server and an executor say to each other. The second member of each message is the
 * instance it concerns.
 *
 * An instance is in one *scope* at a time: a handler call with its own clock and random seed. What
 * reaches the code later (a result, a timer, a post) is a *delivery*, named by a key.
 */
import type { HostEvent, InstanceData } from "./contract.js";
import type { ErrorInfo, Outcome } from "./errors.js";
import type { AgentBundle } from "./manifest.js";

export interface ScopeStart {
  /** Prefixes the keys of the scope's calls. The same on a replay. */
  tag: string;
  seed: string;
  now: number;
  replay?: ReplayPlan;
}

export interface ReplayPlan {
  /** The deliveries of the earlier attempts, in order, each with the time it showed. */
  delivered: [key: string, now: number][];
  /** The calls that may have written. Any other, if not delivered, is a read that a cache saved. */
  known: string[];
}

export interface Post {
  tag: string;
  key: string;
  handler: string;
  event: HostEvent;
  /** The scope's timers end with it, so that stopped work cannot go on in the background. */
  final?: boolean;
}

export type ToExecutor =
  | [kind: "open", instance: number, data: InstanceData]
  | [kind: "begin", instance: number, scope: ScopeStart, handler: string, event: HostEvent]
  /** Calls a handler within a scope. It is dropped if that scope has ended. */
  | [kind: "post", instance: number, post: Post]
  | [kind: "result", instance: number, key: string, at: number, outcome: Outcome]
  /** The call will never have a result. */
  | [kind: "forget", instance: number, key: string]
  /** The replay has made everything that the log holds. */
  | [kind: "caughtUp", instance: number]
  /** Drop the instance if it waits only for these calls, and for timers due after `notBefore`. */
  | [kind: "park", instance: number, calls: string[], notBefore: number]
  | [kind: "drop", instance: number];

export type LogLevel = "debug" | "info" | "warn" | "error";

/** Effects are `unknown` because they come from the agent's code. */
export type FromExecutor =
  | [kind: "began", instance: number]
  | [kind: "delivered", instance: number, key: string, now: number]
  | [kind: "send", instance: number, effect: unknown]
  | [kind: "call", instance: number, key: string, effect: unknown]
  | [kind: "cancel", instance: number, key: string]
  | [kind: "log", instance: number, level: LogLevel, text: string]
  | [kind: "ended", instance: number, outcome: Outcome]
  | [kind: "parked", instance: number, wakeAt: number | null]
  /** The instance did something it cannot go on from, and is gone. */
  | [kind: "fault", instance: number, error: ErrorInfo];

/** The handler name with which `begin` only evaluates the bundle, and lists its handlers. */
export const LIST_HANDLERS = "";

export interface ExecutorListener {
  onMessage(message: FromExecutor): void;
  /** The heap is filling up, so idle instances should sleep. */
  onMemoryPressure(): void;
  /** The executor died by itself, and all its instances with it. */
  onDeath(cause: ErrorInfo): void;
}

export interface ExecutorLink {
  send(message: ToExecutor): void;
  /** Sends what is queued now, instead of at the end of this pass of the event loop. */
  flush(): void;
  /** No listener is called after this. */
  stop(): void;
}

export type StartExecutor = (bundle: AgentBundle, listener: ExecutorListener) => ExecutorLink;
