/** What an operator may see of a conversation, beyond its events. */
import type { JsonObject, PatchOperation } from "./json.js";
import type { CubbyManifest } from "./manifest.js";
import type { BranchRun } from "./resources.js";
import type { WireValue } from "./sql.js";

/** An agent's whole state, private keys included, just after an event. */
export interface StateAt {
  sequenceNumber: number;
  /** Null until the agent has first woken. */
  state: JsonObject | null;
  /** The keys that clients see. */
  shared: string[];
  /** The latest changes of that event's turn, oldest first. */
  patches: PatchOperation[];
  /** Whether the turn made earlier changes, too many to list. */
  hasEarlierPatches: boolean;
}

export interface EffectTiming {
  /** Such as `fetch`, `sql`, `reply.step` or `permission`. */
  kind: string;
  /** A host, a cubby, a model or a tool. Never an argument. */
  target: string;
  /** From the start of the turn. */
  startMs: number;
  /** Absent for a question that is still open. */
  durationMs?: number;
  /** The name of the error that it ended in. */
  error?: string;
}

export interface TurnTiming extends Pick<
  BranchRun,
  "runtimeRunId" | "agentId" | "status" | "startedAt" | "completedAt" | "error"
> {
  /** The start of its first message, if that is the user's. */
  text?: string;
  firstSequenceNumber: number;
  lastSequenceNumber: number;
  /** In the order that they began. */
  effects: EffectTiming[];
  /** How many more it had. */
  omittedEffects: number;
}

export type CubbySummary = Pick<CubbyManifest, "alias" | "scope">;

export interface QueryResult {
  rows: Record<string, WireValue>[];
}
