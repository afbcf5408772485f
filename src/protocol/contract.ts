/**
 * The contract between a bundle and its host. A bundle sets `globalThis.__handlers`, and the host
 * calls `__handlers[name](event, context)`, where `name` is an event's type or one of `Hook`.
 */
import type { Call, Output } from "./effects.js";
import type { JsonObject } from "./json.js";

/** Handlers that are not named after an event type. A bundle may leave any of them out. */
export const Hook = {
  /** Resolves with a `Description`. Called once for each bundle, on an instance of its own. */
  describe: "__describe",
  start: "__start",
  /** Takes the events that have no handler of their own. */
  other: "__other",
  /** An event in mid-turn, of a type named by the `listen` effect. */
  hear: "__hear",
  stop: "__stop",
  /** The event's `config` and `settings` are new. It may come in mid-turn. */
  config: "__config",
  /** Resolves `false` to stay awake. */
  idle: "__idle",
  /** Its payload is `{ reason }`. */
  close: "__close",
} as const;

export const USER_MESSAGE = "user_message";

export type CloseReason = "revoked" | "idle_timeout" | "closed_by_agent" | "failed";

export interface Caller {
  kind: "user" | "operator" | "agent" | "system";
  id: string;
  claims: Record<string, unknown>;
}

export interface SessionInfo {
  id: string;
  branchId: string;
  userId: string;
  metadata: Record<string, unknown>;
}

export interface HostEvent<Payload = unknown> {
  /** For an input, its `runtimeRunId`. The ids of the messages it leads to must start with it. */
  id: string;
  type: string;
  ts: number;
  from: Caller["kind"];
  payload: Payload;
  caller: Caller;
  /** Present when the session's metadata differs from what the instance last saw. */
  metadata?: Record<string, unknown>;
  /** Present, with `settings`, when either differs from what the instance last saw. */
  config?: JsonObject;
  settings?: JsonObject;
}

export interface Description {
  stateVersion: number;
  /** The shared keys of the state, before any turn. */
  sharedDefaults: JsonObject;
}

/** A direct way to make effects. Without one, a bundle posts them to `context.endpoints`. */
export interface Port {
  send(effect: Output): void;
  call(effect: Call): Promise<unknown>;
  /** Calls back before the next `call`, and at the latest when the code next waits. */
  defer(callback: () => void): void;
}

export const ENDPOINT_ORIGIN = "https://effects.dormer.invalid";

/** `send` and `call` take any effect as JSON. The others take one without its `kind`. */
export const ENDPOINTS = {
  send: `${ENDPOINT_ORIGIN}/send`,
  call: `${ENDPOINT_ORIGIN}/call`,
  emit: `${ENDPOINT_ORIGIN}/send/emit`,
  publish: `${ENDPOINT_ORIGIN}/send/publish`,
  close: `${ENDPOINT_ORIGIN}/send/close`,
  models: `${ENDPOINT_ORIGIN}/call/model.generate`,
  cubby: `${ENDPOINT_ORIGIN}/call/sql`,
};

/** The part of the context that the server supplies. */
export interface InstanceData {
  agentId: string;
  session: SessionInfo;
  config: JsonObject;
  settings: JsonObject;
  /** Each alias, with its `provider/model`. */
  models: Record<string, string>;
  mcpServers: string[];
  stateLimitBytes: number;
  state?: { version: number; json: string; writtenByOtherCode: boolean };
  /** A turn is about to be replayed on `state`, so changes made while starting must be undone. */
  resuming?: boolean;
  /** With `resuming`: the JSON of the state that the turn began with, if that is not `state`. */
  stateAfterStart?: string;
}

export interface HostContext extends InstanceData {
  endpoints: typeof ENDPOINTS;
  /** Headers for the endpoints. */
  auth: Record<string, string>;
  port?: Port;
}

export type Handler = (event: HostEvent, context: HostContext) => unknown;
export type HandlerTable = Record<string, Handler>;

const EVENT_TYPE = /^[A-Za-z][\w.:/-]{0,127}$/;

/** Why `type` cannot name a custom event, if it cannot. */
export function eventTypeProblem(type: unknown): string | undefined {
  if (typeof type !== "string" || !EVENT_TYPE.test(type)) {
    return 'An event type starts with a letter, and has up to 128 letters, digits and "_.:/-".';
  }
  if (type === type.toUpperCase()) {
    return `Event types in capitals belong to the protocol. Use "${type.toLowerCase()}" instead.`;
  }
  return undefined;
}

/** The names that an event may be handled under. One from another agent is also `agent:type`. */
export function namesOfEvent({ type, caller }: Pick<HostEvent, "type" | "caller">): string[] {
  return caller.kind === "agent" ? [`${caller.id}:${type}`, type] : [type];
}
