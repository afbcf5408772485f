/** Runs a scenario again with a crash just before, and just after, each commit, and compares. */
import { inspect, isDeepStrictEqual } from "node:util";
import { Harness } from "./harness.js";
import type { LocalAgent } from "./local-executor.js";
import type { TestAgentOptions } from "./options.js";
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

/** Ids hold a log position, which a crash may shift. */
const ID = /\b[0-9a-z]{18,22}-[0-9a-z]+\b/g;

interface Run<State> {
  harness: Harness;
  agent: TestAgent<State>;
  commits: number;
  failure?: { error: unknown };
}

export async function proveCrashes<State>(
  subject: LocalAgent,
  options: TestAgentOptions,
  scenario: Scenario<State>,
): Promise<CrashReport<State>> {
  const run = async (crashAt: number, fate: CommitFate): Promise<Run<State>> => {
    let commits = 0;
    const harness = await Harness.start(subject, options, () =>
      ++commits === crashAt ? fate : "stored",
    );
    const agent = new TestAgent<State>(harness);
    const failure = await scenario(agent).then(
      () => undefined,
      (error: unknown) => ({ error }),
    );
    await agent.close();
    return { harness, agent, commits, failure };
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
  const [expected, actual] = [outcomeOf(baseline), outcomeOf(crashed)];
  const aspect = Object.keys(expected).find(
    (key) => !isDeepStrictEqual(expected[key], actual[key]),
  );
  if (!aspect && !crashed.failure) return "identical";

  const { recorder } = crashed.harness;
  const hasDiverged = crashed.agent.events.some(
    (event) => event.type === "BRANCH_RUN_COMPLETED" && event.errorType === "ReplayDivergedError",
  );
  const starts = ({ agent }: Run<State>): number =>
    agent.lifecycle.filter((event) => event === "start").length;
  if (!hasDiverged && recorder.wasLeftInDoubt) return "inDoubt";
  if (!hasDiverged && recorder.startHasEffects && starts(crashed) > starts(baseline))
    return "wokeAgain";

  const show = (value: unknown): string => inspect(value, { depth: 6, breakLength: 100 });
  const difference = aspect
    ? `the ${aspect} differed.\nWithout it: ${show(expected[aspect])}\nWith it: ${show(actual[aspect])}`
    : `the scenario threw ${String(crashed.failure!.error)}`;
  throw new CrashProofError(`With a crash ${when}, ${difference}`, {
    cause: crashed.failure?.error,
  });
}

function outcomeOf<State>({ agent, harness }: Run<State>): Record<string, unknown> {
  const endings = agent.events.flatMap((event) => {
    if (event.type !== "BRANCH_RUN_COMPLETED") return [];
    return event.errorMessage ?? (event.cancelled ? "cancelled" : "completed");
  });
  const writes = agent.fetches.filter(({ method }) => method !== "GET" && method !== "HEAD");
  const texts = writes.map(({ method, url, headers, body }) => {
    const key = headers["idempotency-key"];
    const boundary = /boundary=(.+)$/.exec(headers["content-type"] ?? "")?.[1];
    const text = `${method} ${url} ${boundary ? body.replaceAll(boundary, "") : body}`;
    const mayRepeat = key !== undefined || method === "PUT" || method === "DELETE";
    return { text: key === undefined ? text : `${text} (${key})`, mayRepeat };
  });
  const repeatable = new Set(texts.filter(({ mayRepeat }) => mayRepeat).map(({ text }) => text));
  const single = texts.filter(({ mayRepeat }) => !mayRepeat).map(({ text }) => text);
  const outcome = {
    "turns' endings": endings,
    messages: agent.messages.map(({ role, text, status }) => ({ role, text, status })),
    state: agent.state,
    "published events": agent.published,
    "outside writes": [...repeatable, ...single].sort(),
    "client tool calls": harness.toolCalls.map((call) => [call.toolName, call.arguments]),
    "open reviews": agent.reviews.map(({ name }) => name),
  };
  return JSON.parse(JSON.stringify(outcome).replace(ID, "<id>")) as Record<string, unknown>;
}
