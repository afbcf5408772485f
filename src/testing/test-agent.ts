/** What a test drives. Each action resolves when the turn it concerns has ended or waits. */
import { type AnswerTo, responseTo } from "../client/answers.js";
import type { ConversationMessage } from "../client/conversation/transcript.js";
import type { AgentEvent } from "../client/events.js";
import { SYSTEM } from "../engine/principal.js";
import { STOP_GRACE_MS } from "../engine/turns/turn.js";
import { DURATION_ADVICE, type Duration, parseDuration } from "../protocol/duration.js";
import type { LogLevel } from "../protocol/executor-messages.js";
import type { QuestionEvent } from "../protocol/events.js";
import type { PermissionChoice, TurnInput } from "../protocol/inputs.js";
import type { JsonObject } from "../protocol/json.js";
import type { ReviewDecision, ReviewRequest } from "../protocol/resources.js";
import type { RunConfig } from "../protocol/run-config.js";
import type { UntypedState } from "../sdk/context.js";
import type { SentRequest } from "./fetch-stand-in.js";
import type { Harness } from "./harness.js";
import type { LifecycleEvent } from "./lifecycle-recorder.js";
import { type PublishedEvent, type TurnResult, publishedIn, turnResult } from "./turn-result.js";

export class TestAgent<State = UntypedState> {
  readonly #harness: Harness;
  #inputCount = 0;

  constructor(harness: Harness) {
    this.#harness = harness;
  }

  /** The transcript, as a client's reducer has it. */
  get messages(): readonly ConversationMessage[] {
    return this.#harness.viewer.conversation.messages;
  }

  /** What the agent passed to `ctx.emit` and `ctx.publish`. */
  get published(): PublishedEvent[] {
    return publishedIn(this.events);
  }

  /** Every event that a client was sent. */
  get events(): AgentEvent[] {
    return [...this.#harness.viewer.events];
  }

  /** A copy of the stored state, private keys included. Empty before the first turn. */
  get state(): State {
    const { ledger, address } = this.#harness;
    return structuredClone(ledger.states.get(address.agentId)?.data ?? {}) as State;
  }

  /** The state as clients see it. */
  get sharedState(): JsonObject {
    return this.#harness.viewer.conversation.state;
  }

  /** The open questions to the user, oldest first. */
  get requests(): readonly QuestionEvent[] {
    return this.#harness.viewer.conversation.requests;
  }

  /** The open questions to staff, oldest first. */
  get reviews(): ReviewRequest[] {
    return [...this.#harness.ledger.reviews.values()];
  }

  get lifecycle(): LifecycleEvent[] {
    return [...this.#harness.recorder.events];
  }

  /** The requests that reached the `fetch` stand-in. */
  get fetches(): SentRequest[] {
    return [...this.#harness.fetches];
  }

  /** The agent's console output, and its failures with their stack traces. */
  get logs(): { level: LogLevel; text: string }[] {
    return [...this.#harness.logs];
  }

  get now(): Date {
    return new Date(this.#harness.world.time.now);
  }

  /** The latest turn, as it stands now. */
  get lastTurn(): TurnResult | undefined {
    const { viewer } = this.#harness;
    const started = viewer.events.findLast((event) => event.type === "BRANCH_RUN_STARTED");
    return started && turnResult(viewer, started.runtimeRunId);
  }

  send(text: string, options: { runConfig?: RunConfig } = {}): Promise<TurnResult> {
    return this.#submit({ type: "USER_TEXT_INPUT", text, ...options });
  }

  sendEvent(type: string, payload: unknown = {}): Promise<TurnResult> {
    return this.#submit({ type, payload });
  }

  /** Approves the oldest open permission or continuation request. */
  approve(options: { choice?: PermissionChoice } = {}): Promise<TurnResult> {
    return this.respond(this.#oldest(false), { approved: true, ...options });
  }

  deny(options: { reason?: string; choice?: PermissionChoice } = {}): Promise<TurnResult> {
    return this.respond(this.#oldest(false), { approved: false, ...options });
  }

  /** Answers the oldest open `ctx.ask`. */
  answer(text: string): Promise<TurnResult> {
    return this.respond(this.#oldest(true), text);
  }

  respond<Question extends QuestionEvent>(
    request: Question,
    answer: AnswerTo<Question>,
  ): Promise<TurnResult> {
    const { address } = this.#harness;
    const response = responseTo(request, answer);
    return this.#inActiveTurn(async () => {
      await this.#harness.act(({ conversations }) => conversations.respond(address, response));
    });
  }

  /** Decides a review, by default the oldest. Resolves with the turn that the decision starts. */
  async decide(decision: ReviewDecision, review = this.reviews[0]): Promise<TurnResult> {
    if (!review) throw new Error("There is no open review to decide.");
    await this.#harness.act((engine) => engine.decideReview(SYSTEM, review.requestId, decision));
    return this.lastTurn!;
  }

  stop(): Promise<TurnResult> {
    const harness = this.#harness;
    return this.#inActiveTurn(async (runtimeRunId) => {
      const isActive = (): boolean => harness.viewer.conversation.activeRunId === runtimeRunId;
      await harness
        .act(({ conversations }) => conversations.interrupt(harness.address, { runtimeRunId }))
        .catch((error: unknown) => {
          // A Stop that a crash cut off may have taken effect all the same.
          if (isActive()) throw error;
        });
      if (isActive()) await this.advance(STOP_GRACE_MS);
    });
  }

  /** Moves the clock, firing timers, deadlines and idle timeouts in order. */
  async advance(duration: Duration): Promise<void> {
    const ms = parseDuration(duration);
    if (ms === undefined) throw new TypeError(`advance: the argument ${DURATION_ADVICE}.`);
    await this.#harness.world.advance(ms);
    await this.#harness.settle();
  }

  /** Kills the server, and starts it again. An open turn resumes. */
  async crash(): Promise<void> {
    await this.#harness.world.crash();
    await this.#harness.settle();
  }

  /** Puts the real globals back. The agent's results stay readable. */
  close(): Promise<void> {
    return this.#harness.world.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #submit(input: TurnInput): Promise<TurnResult> {
    const harness = this.#harness;
    const inputId = `input-${String(++this.#inputCount).padStart(9, "0")}`;
    // Through JSON, as on the wire.
    const sent = JSON.parse(JSON.stringify({ ...input, inputId })) as TurnInput;
    const { runtimeRunId } = await harness.act(({ conversations }) =>
      conversations.submit(harness.address, sent),
    );
    return turnResult(harness.viewer, runtimeRunId);
  }

  async #inActiveTurn(action: (runId: string) => Promise<void>): Promise<TurnResult> {
    const { viewer } = this.#harness;
    const runId = viewer.conversation.activeRunId;
    if (runId === undefined) throw new Error(`No turn is open. ${this.#aboutLastTurn()}`);
    await action(runId);
    return turnResult(viewer, runId);
  }

  #oldest(wantsText: boolean): QuestionEvent {
    const request = this.requests.find(
      ({ type }) => (type === "CLARIFICATION_REQUEST") === wantsText,
    );
    if (request) return request;
    const what = wantsText ? "question" : "permission or continuation request";
    throw new Error(`There is no open ${what}. ${this.#aboutLastTurn()}`);
  }

  #aboutLastTurn(): string {
    const turn = this.lastTurn;
    if (!turn) return "Nothing has been sent yet.";
    return turn.error
      ? `The last turn failed: ${turn.error.message}`
      : `The last turn is ${turn.status}.`;
  }
}
