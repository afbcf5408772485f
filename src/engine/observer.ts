import type { ErrorInfo } from "../protocol/errors.js";
import type { Flight } from "./door/flight.js";
import type { Turn } from "./turns/turn.js";

export type TurnOutcome = "completed" | "stopped" | "failed";

/** Hears what the engine does, for metrics and traces. It must be quick, and must not throw. */
export interface Observer {
  /** Also when an open turn is loaded again. */
  turnStarted(turn: Turn): void;
  turnEnded(turn: Turn, outcome: TurnOutcome): void;
  /** Not for a call that the journal answers. */
  effectStarted(flight: Flight): void;
  effectEnded(flight: Flight, error: ErrorInfo | undefined): void;
  /** `startedAt` is by `performance.now()`. */
  committed(startedAt: number): void;
  commitFailed(): void;
}
