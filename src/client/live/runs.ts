/** What one stream has shown of its branch's runs, and who is waiting for one to end. */
import type { EventOf } from "../../protocol/events.js";
import type { BranchRun } from "../../protocol/resources.js";
import type { AgentError } from "../errors.js";
import type { AgentEvent } from "../events.js";
import { Recent } from "../recent.js";
import { deferred, type Deferred } from "../retry.js";

/** Few, so that they die young. Waiting for a run that has been forgotten takes a request. */
const REMEMBERED_RUNS = 16;

export type RunCompletedEvent = EventOf<"BRANCH_RUN_COMPLETED">;

type RunEnd = RunCompletedEvent | EventOf<"INPUT_JOINED">;

/** The active run after `event`. A queued run that is stopped starts and ends inside another. */
export function activeRunAfter(active: string | undefined, event: AgentEvent): string | undefined {
  switch (event.type) {
    case "BRANCH_RUN_STARTED":
      return active ?? event.runtimeRunId;
    case "BRANCH_RUN_COMPLETED":
      return event.runtimeRunId === active ? undefined : active;
    case "STREAM_RESET":
      return undefined;
    default:
      return active;
  }
}

/** @internal */
export class Runs {
  activeRunId: string | undefined;
  /** How each run ended; or `false`, if it has not and this stream is sure to show it. */
  #ends = new Recent<RunEnd | false>(REMEMBERED_RUNS);
  readonly #awaited = new Map<string, Deferred<RunEnd>>();

  constructor(
    /** Asks the server about a run that this stream may have missed. */
    private readonly lookUp: (runId: string) => Promise<BranchRun>,
  ) {}

  observe(event: AgentEvent): void {
    this.activeRunId = activeRunAfter(this.activeRunId, event);
    switch (event.type) {
      case "BRANCH_RUN_COMPLETED":
      case "INPUT_JOINED":
        return this.#learn(event);
      case "STREAM_RESET":
        this.#ends = new Recent(REMEMBERED_RUNS);
        for (const runId of this.#awaited.keys()) this.#ask(runId);
    }
  }

  /** Notes a run that began after the stream opened, so that waiting for it takes no request. */
  expect(runId: string): void {
    if (!this.#ends.get(runId)) this.#ends.set(runId, false);
  }

  async wait(runId: string): Promise<RunCompletedEvent> {
    let end = this.#ends.get(runId);
    if (!end) {
      const awaited = this.#awaited.get(runId) ?? deferred();
      this.#awaited.set(runId, awaited);
      if (end === undefined && runId !== this.activeRunId) this.#ask(runId);
      end = await awaited.promise;
    }
    return end.type === "INPUT_JOINED" ? this.wait(end.joinedRunId) : end;
  }

  #learn(end: RunEnd): void {
    this.#ends.set(end.runtimeRunId, end);
    this.#awaited.get(end.runtimeRunId)?.resolve(end);
    this.#awaited.delete(end.runtimeRunId);
  }

  #ask(runId: string): void {
    this.lookUp(runId).then(
      (run) => {
        const end = endOf(runId, run);
        if (end) this.#learn(end);
      },
      (error: AgentError) => {
        this.#awaited.get(runId)?.reject(error);
        this.#awaited.delete(runId);
      },
    );
  }
}

/** The event that the stream missed, rebuilt from the run's record. */
function endOf(runId: string, run: BranchRun): RunEnd | undefined {
  const { runtimeRunId, agentId, sessionId, branchId, completedAt, status, error } = run;
  if (runtimeRunId !== runId) {
    return { type: "INPUT_JOINED", runtimeRunId: runId, joinedRunId: runtimeRunId };
  }
  if (completedAt === undefined) return undefined;
  return {
    type: "BRANCH_RUN_COMPLETED",
    runtimeRunId,
    agentId,
    sessionId,
    branchId,
    completedAt,
    cancelled: status === "cancelled",
    errorType: error?.type,
    errorMessage: error?.message,
  };
}
