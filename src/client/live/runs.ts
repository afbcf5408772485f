/** What one stream has shown of its branch's runs, and who is waiting for one to end. */
import type { EventOf } from "../../protocol/events.js";
import type { BranchRun } from "../../protocol/resources.js";
import { createAbortError, type AgentError } from "../errors.js";
import type { AgentEvent } from "../events.js";
import { Recent } from "../recent.js";
import { onAbort } from "../retry.js";

export type RunCompletedEvent = EventOf<"BRANCH_RUN_COMPLETED">;

/** A run that has not ended, and whose end this stream is sure to show. */
const UNDER_WAY = { type: "UNDER_WAY" } as const;

type RunFate = RunCompletedEvent | EventOf<"INPUT_JOINED"> | typeof UNDER_WAY;

interface Waiter {
  runId: string;
  resolve(event: RunCompletedEvent): void;
  reject(error: AgentError): void;
}

/** The active run after `event`. A queued run that is stopped starts and ends inside another. */
export function activeRunAfter(active: string | undefined, event: AgentEvent): string | undefined {
  if (event.type === "BRANCH_RUN_STARTED") return active ?? event.runtimeRunId;
  if (event.type === "BRANCH_RUN_COMPLETED" && event.runtimeRunId === active) return undefined;
  return event.type === "STREAM_RESET" ? undefined : active;
}

export class Runs {
  activeRunId: string | undefined;
  #fates = new Recent<RunFate>();
  readonly #waiters = new Map<string, Set<Waiter>>();

  constructor(
    /** Asks the server about a run that this stream may have missed. */
    private readonly lookUp: (runId: string) => Promise<BranchRun>,
  ) {}

  observe(event: AgentEvent): void {
    this.activeRunId = activeRunAfter(this.activeRunId, event);
    switch (event.type) {
      case "BRANCH_RUN_STARTED":
        return this.expect(event.runtimeRunId);
      case "BRANCH_RUN_COMPLETED":
      case "INPUT_JOINED":
        return this.#learn(event.runtimeRunId, event);
      case "STREAM_RESET":
        this.#fates = new Recent();
        for (const runId of this.#waiters.keys()) this.#ask(runId);
    }
  }

  /** Notes a run that began after the stream opened, so that waiting for it takes no request. */
  expect(runId: string): void {
    if (!this.#fates.get(runId)) this.#fates.set(runId, UNDER_WAY);
  }

  wait(runId: string, signal: AbortSignal | undefined): Promise<RunCompletedEvent> {
    let waiter!: Waiter;
    const ended = new Promise<RunCompletedEvent>((resolve, reject) => {
      waiter = { runId, resolve, reject };
    });
    this.#place(waiter);
    if (!signal) return ended;

    const stopListening = onAbort(signal, () => {
      const others = this.#waiters.get(waiter.runId);
      others?.delete(waiter);
      if (others?.size === 0) this.#waiters.delete(waiter.runId);
      waiter.reject(createAbortError());
    });
    return ended.finally(stopListening);
  }

  rejectAll(error: AgentError): void {
    for (const runId of this.#waiters.keys()) this.#reject(runId, error);
  }

  #place(waiter: Waiter): void {
    const fate = this.#fates.get(waiter.runId);
    if (fate?.type === "BRANCH_RUN_COMPLETED") return waiter.resolve(fate);
    if (fate?.type === "INPUT_JOINED") {
      waiter.runId = fate.joinedRunId;
      return this.#place(waiter);
    }
    const waiters = this.#waiters.get(waiter.runId) ?? new Set();
    this.#waiters.set(waiter.runId, waiters.add(waiter));
    if (!fate) this.#ask(waiter.runId);
  }

  #learn(runId: string, fate: RunFate): void {
    this.#fates.set(runId, fate);
    this.#take(runId)?.forEach((waiter) => this.#place(waiter));
  }

  #ask(runId: string): void {
    this.lookUp(runId).then(
      (run) => {
        const fate = fateOf(runId, run);
        if (fate) this.#learn(runId, fate);
      },
      (error: AgentError) => this.#reject(runId, error),
    );
  }

  #reject(runId: string, error: AgentError): void {
    this.#take(runId)?.forEach((waiter) => waiter.reject(error));
  }

  #take(runId: string): Set<Waiter> | undefined {
    const waiters = this.#waiters.get(runId);
    this.#waiters.delete(runId);
    return waiters;
  }
}

/** The event that the stream missed, rebuilt from the run's record. */
function fateOf(runId: string, run: BranchRun): RunFate | undefined {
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
