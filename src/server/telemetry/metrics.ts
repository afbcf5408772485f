/** Prometheus metrics. Only turns and commits are counted as they happen; the rest is read on a scrape. */
import { Counter, Gauge, Histogram, Registry } from "@prometheus-io/client";
import type { Branch } from "../../engine/branch.js";
import type { TurnOutcome } from "../../engine/observer.js";
import type { MonitoredParts } from "../../http/routes/operations.js";
import type { Replicator } from "../replication/replicator.js";

const COMMIT_BUCKETS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5];

export class Metrics {
  readonly commits = new Histogram({
    name: "dormer_commit_seconds",
    help: "How long each group commit took to write and sync",
    buckets: COMMIT_BUCKETS,
    registers: [],
  });
  readonly failedCommits = new Counter({
    name: "dormer_commit_failures_total",
    help: "Group commits that the store could not make",
    registers: [],
  });
  /** By agent. A counter with labels is too slow to use for each turn. */
  readonly #turns = new Map<string, Partial<Record<TurnOutcome, number>>>();

  constructor(private readonly replicator: Replicator | undefined) {}

  countTurn(agent: string, outcome: TurnOutcome): void {
    let counts = this.#turns.get(agent);
    if (!counts) this.#turns.set(agent, (counts = {}));
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  }

  scrape({ engine, streams }: MonitoredParts): Promise<string> {
    const registry = new Registry();
    for (const metric of [this.#turnCounter(), this.commits, this.failedCommits]) {
      registry.registerMetric(metric);
    }
    const gauge = (name: string, help: string, value: number): void =>
      new Gauge({ name, help, registers: [registry] }).set(value);
    const counter = (name: string, help: string, value: number): void =>
      new Counter({ name, help, registers: [registry] }).inc(value);

    const branches = engine.branches.all();
    const sum = (count: (branch: Branch) => number): number =>
      branches.reduce((total, branch) => total + count(branch), 0);
    const running = sum(({ turn }) => (turn && !turn.isParked ? 1 : 0));
    const awake = sum(({ instances }) => instances.size);
    gauge("dormer_branches_loaded", "Branches in memory", branches.length);
    gauge("dormer_turns_running", "Turns that are open and not parked", running);
    gauge("dormer_instances_awake", "Instances of agents that are awake", awake);
    gauge("dormer_live_streams", "Open SSE and WebSocket streams", streams.count);

    const { user, system } = process.cpuUsage();
    counter("process_cpu_seconds_total", "The server's own CPU time", (user + system) / 1e6);
    gauge("process_resident_memory_bytes", "The server's own memory", process.memoryUsage.rss());

    if (this.replicator) {
      const { isRunning, failures } = this.replicator;
      gauge("dormer_replication_up", "1 if Litestream is running", Number(isRunning));
      counter(
        "dormer_replication_failures_total",
        "Litestream's errors, deaths and delays",
        failures,
      );
    }
    return registry.metrics();
  }

  #turnCounter(): Counter {
    const counter = new Counter({
      name: "dormer_turns_total",
      help: "Turns that have ended",
      labelNames: ["agent", "outcome"],
      registers: [],
    });
    for (const [agent, counts] of this.#turns) {
      for (const [outcome, count] of Object.entries(counts)) counter.inc({ agent, outcome }, count);
    }
    return counter;
  }
}
