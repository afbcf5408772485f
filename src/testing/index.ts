/** `dormer/testing`: an agent on the real engine, in this process, on a fake clock. */
import type { UntypedState } from "../sdk/context.js";
import { type CrashReport, type Scenario, proveCrashes } from "./crash-proof.js";
import { Harness } from "./harness.js";
import type { TestAgentOptions } from "./options.js";
import { type Subject, prepareAgents } from "./subject.js";
import { TestAgent } from "./test-agent.js";

export { CrashProofError } from "./crash-proof.js";
export type { FetchStandIn, SentRequest } from "./fetch-stand-in.js";
export type { LifecycleEvent } from "./lifecycle-recorder.js";
export { ModelScriptError } from "./models/script.js";
export type { ModelCall, ModelScript, ScriptedReply } from "./models/script.js";
export type { PublishedEvent, TurnResult } from "./turn-result.js";
export type { CrashReport, Scenario, TestAgent, TestAgentOptions };

/**
 * Runs `crashAtEveryCommit` once, and then again with a crash before and after each commit.
 * Rejects with `CrashProofError` if a crash changes the outcome.
 */
export function testAgent<State = UntypedState>(
  agent: Subject,
  options: TestAgentOptions & { crashAtEveryCommit: Scenario<State> },
): Promise<CrashReport<State>>;
/** `agent` is the default export of an agent's entry file, or the agent's folder. */
export function testAgent<State = UntypedState>(
  agent: Subject,
  options?: TestAgentOptions,
): Promise<TestAgent<State>>;
export async function testAgent<State>(
  agent: Subject,
  options: TestAgentOptions & { crashAtEveryCommit?: Scenario<State> } = {},
): Promise<TestAgent<State> | CrashReport<State>> {
  const agents = await prepareAgents(agent, options);
  const scenario = options.crashAtEveryCommit;
  if (scenario) return proveCrashes(agents, options, scenario);
  const harness = await Harness.start(agents, options);
  return new TestAgent(harness, harness.tabs[0]!);
}
