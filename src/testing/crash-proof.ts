/** Runs a scenario again with a crash just before, and just after, each commit, and compares. */
import { inspect, isDeepStrictEqual } from "node:util";
import { Harness } from "./harness.js";
import type { LocalAgent } from "./local-executor.js";
import type { TestAgentOptions } from "./options.js";
import { outcomeOf } from "./outcome.js";
import { TestAgent } from "./test-agent.js";
import type { CommitFate } from "./world.js";

export type Scenario<State> = (agent: TestAgent<State>) => Promise<unknown>;

export interface CrashReport<State> {
  /** The run without a crash, already closed. */
  agent: TestAgent<State>;
  crashes: number;
  /** Crashes after which the outcome was the same. */
  identical: number;
  /**
   * Crashes that cut off a request which is not safe to send again, so that the agent got
   * `OutcomeUnknownError` or `StreamInterruptedError`. An `Idempotency-Key` header removes these.
   */
  inDoubt: number;
  /** Crashes between turns of an agent whose start has effects, which the next wake repeats. */
  wokeAgain: number;
}

export class CrashProofError extends Error {
  override readonly name = "CrashProofError";
}

interface Run<State> {
  harness: Harness;
  agent: TestAgent<State>;
  commits: number;
  outcome: Record<string, unknown>;
  failure?: { error: unknown };
}

export async function proveCrashes<State>(
  agents: LocalAgent[],
  options: TestAgentOptions,
  scenario: Scenario<State>,
): Promise<CrashReport<State>> {
  const run = async (crashAt: number, fate: CommitFate): Promise<Run<State>> => {
    let commits = 0;
    const harness = await Harness.start(agents, options, () =>
      ++commits === crashAt ? fate : "stored",
    );
    const agent = new TestAgent<State>(harness, harness.tabs[0]!);
    const failure = await scenario(agent).then(
      () => undefined,
      (error: unknown) => ({ error }),
    );
    const counted = commits;
    const outcome = await outcomeOf(harness).finally(() => agent.close());
    return { harness, agent, commits: counted, outcome, failure };
  };

  const baseline = await run(0, "stored");
  if (baseline.failure) throw baseline.failure.error;
  const report = { agent: baseline.agent, crashes: 0, identical: 0, inDoubt: 0, wokeAgain: 0 };
  for (let commit = 1; commit <= baseline.commits; commit++) {
    for (const fate of ["crashBefore", "crashAfter"] as const) {
      const when = `${fate === "crashBefore" ? "before" : "after"} commit ${commit} of ${baseline.commits}`;
      report[judge(baseline, await run(commit, fate), when)]++;
      report.crashes++;
    }
  }
  return report;
}

function judge<State>(
  baseline: Run<State>,
  crashed: Run<State>,
  when: string,
): "identical" | "inDoubt" | "wokeAgain" {
  const [expected, actual] = [baseline.outcome, crashed.outcome];
  const aspect = Object.keys(expected).find(
    (key) => !isDeepStrictEqual(expected[key], actual[key]),
  );
  if (!aspect && !crashed.failure) return "identical";

  const { recorder } = crashed.harness;
  const hasDiverged = crashed.harness.logs.some(({ text }) => text.includes("ReplayDivergedError"));
  if (!hasDiverged && recorder.wasLeftInDoubt) return "inDoubt";
  if (
    !hasDiverged &&
    recorder.startHasEffects &&
    recorder.starts > baseline.harness.recorder.starts
  )
    return "wokeAgain";

  const show = (value: unknown): string => inspect(value, { depth: 6, breakLength: 100 });
  const difference = aspect
    ? `the ${aspect} differed.\nWithout it: ${show(expected[aspect])}\nWith it: ${show(actual[aspect])}`
    : `the scenario threw ${String(crashed.failure!.error)}`;
  throw new CrashProofError(`With a crash ${when}, ${difference}`, {
    cause: crashed.failure?.error,
  });
}
