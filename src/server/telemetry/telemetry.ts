/** What operators see of a running server: its health, its metrics and its traces. */
import type { Flight } from "../../engine/door/flight.js";
import type { Observer, TurnOutcome } from "../../engine/observer.js";
import type { Turn } from "../../engine/turns/turn.js";
import type { Monitor, MonitoredParts } from "../../http/routes/operations.js";
import type { ErrorInfo } from "../../protocol/errors.js";
import type { Log } from "../options.js";
import type { Storage } from "../storage.js";
import { Health } from "./health.js";
import { Metrics } from "./metrics.js";
import { Spans } from "./spans.js";

export class Telemetry implements Observer, Monitor {
  readonly #cluster: Storage["cluster"];
  readonly #health: Health;
  readonly #metrics: Metrics;
  readonly #spans = new Spans();

  constructor({ store, replicator, cluster }: Storage, log: Log) {
    this.#cluster = cluster;
    this.#health = new Health(store, log);
    this.#metrics = new Metrics(replicator);
  }

  async canCommit(): Promise<boolean> {
    if (this.#cluster?.isCurrent === false) return false;
    return this.#health.canCommit();
  }

  metrics(parts: MonitoredParts): Promise<string> {
    return this.#metrics.scrape(parts);
  }

  turnStarted(turn: Turn): void {
    this.#spans.startTurn(turn);
  }

  turnEnded(turn: Turn, outcome: TurnOutcome): void {
    this.#metrics.countTurn(turn.input.agentId, outcome);
    this.#spans.endTurn(turn, outcome);
  }

  effectStarted(flight: Flight): void {
    this.#spans.startEffect(flight);
  }

  effectEnded(flight: Flight, error: ErrorInfo | undefined): void {
    this.#spans.endEffect(flight, error);
  }

  committed(startedAt: number): void {
    this.#metrics.commits.observe((performance.now() - startedAt) / 1000);
  }

  commitFailed(): void {
    this.#metrics.failedCommits.inc();
  }
}
