/** The life of a request to a provider: reserved, made, tried again where that may help, recorded. */
import { retryDelay, wasRejected } from "../../effects/models/failures.js";
import type { Metered } from "../../protocol/models.js";
import type { Spending, UsageRecord } from "../../protocol/usage.js";
import type { Branch } from "../branch.js";
import type { Performance } from "../door/performance.js";
import type { Wish } from "./budgets.js";
import type { Counts, Reservation } from "./metering.js";

const MAX_ATTEMPTS = 4;
const NOTHING: Counts = { inputTokens: 0, outputTokens: 0, estimated: false };

export interface Attempt {
  /** What the budgets leave of the wish. */
  readonly maxOutputTokens: number | undefined;
  /** A guess until the provider reports, so that an attempt that breaks off is recorded too. */
  counts: Counts;
}

export interface Request<Value> {
  wish: Wish;
  send(attempt: Attempt): Promise<Value>;
  /** Called before a broken attempt is made again. Returning false prevents that. */
  retract?(): boolean;
}

export class MeteredCall {
  readonly #branch: Branch;
  readonly #turnSpending: Spending;

  constructor(
    private readonly performance: Performance,
    private readonly model: string,
    private readonly signal: AbortSignal,
  ) {
    this.#branch = performance.instance.branch;
    this.#turnSpending = performance.turn?.spending ?? { tokens: 0, cost: 0 };
  }

  /** Attempts that the provider rejects cost nothing, so they share one record. */
  async make<Value>(request: Request<Value>): Promise<Metered & { value: Value }> {
    const { wish } = request;
    let reservation = await this.#reserve(wish);
    for (let count = 1; ; count++) {
      const attempt: Attempt = {
        maxOutputTokens: reservation.maxOutputTokens,
        counts: { inputTokens: wish.inputTokens, outputTokens: 0, estimated: true },
      };
      try {
        const value = await request.send(attempt);
        return { value, ...this.#settle(reservation, "completed", attempt.counts) };
      } catch (error) {
        const delay = this.#delayAfter(error, count);
        if (!this.signal.aborted && wasRejected(error)) {
          if (delay !== undefined && (await this.#pause(delay))) continue;
          this.#settleUnfinished(reservation, NOTHING);
          throw error;
        }
        this.#settleUnfinished(reservation, attempt.counts);
        if (delay === undefined || request.retract?.() === false) throw error;
        await this.#pause(delay);
        reservation = await this.#reserve(wish);
      }
    }
  }

  #delayAfter(error: unknown, count: number): number | undefined {
    if (this.signal.aborted || count === MAX_ATTEMPTS) return undefined;
    return retryDelay(error, count, this.#branch.services.clock.now());
  }

  /** Resolves with false if the call is stopped first. */
  #pause(ms: number): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = this.#branch.services.clock.after(ms, () => resolve(true));
      this.signal.addEventListener("abort", () => {
        cancel();
        resolve(false);
      });
    });
  }

  /** Also commits what the turn has done so far, which the prompt is about to show. */
  async #reserve(wish: Wish): Promise<Reservation> {
    const { log, services, session, id: branchId } = this.#branch;
    const { instance, turn } = this.performance;
    this.signal.throwIfAborted();
    const origin = {
      time: services.clock.now(),
      agentId: instance.agentId,
      userId: session.userId,
      sessionId: session.id,
      branchId,
      runId: turn?.input.runId ?? null,
      model: this.model,
    };
    // In this order, the reservation joins the log's commit instead of making one of its own.
    const [stored, reserved] = await Promise.allSettled([
      log.flushed(),
      services.metering.reserve(origin, wish, this.#turnSpending),
    ]);
    if (reserved.status === "rejected") throw reserved.reason;
    if (stored.status === "fulfilled" && !this.signal.aborted) return reserved.value;
    this.#settleUnfinished(reserved.value, NOTHING);
    throw stored.status === "rejected" ? stored.reason : this.signal.reason;
  }

  #settleUnfinished(reservation: Reservation, counts: Counts): void {
    this.#settle(reservation, this.signal.aborted ? "stopped" : "failed", counts);
  }

  #settle(reservation: Reservation, status: UsageRecord["status"], counts: Counts): Metered {
    const { log, services, turn } = this.#branch;
    const { cost } = services.metering.settle(reservation, status, counts, this.#turnSpending);
    const { inputTokens, outputTokens } = counts;
    const isTurnOpen = turn?.spending === this.#turnSpending;
    if (isTurnOpen) log.append(["usage", { inputTokens, outputTokens, cost }]);
    const totalTokens = inputTokens + outputTokens;
    return { model: this.model, usage: { inputTokens, outputTokens, totalTokens } };
  }
}
