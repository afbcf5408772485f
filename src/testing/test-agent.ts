/** What a test drives. Each action resolves when the turn it concerns has ended or waits. */
import { type AnswerTo, responseTo } from "../client/answers.js";
import type { Principal } from "../engine/principal.js";
import { Refusal } from "../engine/refusal.js";
import { STOP_GRACE_MS } from "../engine/turns/turn.js";
import { DURATION_ADVICE, type Duration, parseDuration } from "../protocol/duration.js";
import type { QuestionEvent } from "../protocol/events.js";
import type { PermissionChoice, TurnInput } from "../protocol/inputs.js";
import type { ForkBranchRequest, ReviewDecision } from "../protocol/resources.js";
import type { RunConfig } from "../protocol/run-config.js";
import type { UntypedState } from "../sdk/context.js";
import { AgentView } from "./agent-view.js";
import type { SessionOptions } from "./options.js";
import { type TurnResult, turnResult } from "./turn-result.js";

const OPERATOR: Principal = {
  caller: { kind: "operator", id: "operator", claims: {} },
  isOperator: true,
};

export interface Upload {
  name: string;
  data: Uint8Array | string;
  contentType?: string;
}

export interface SendOptions {
  runConfig?: RunConfig;
  attachments?: Upload[];
}

export class TestAgent<State = UntypedState> extends AgentView<State> {
  async send(
    text: string,
    { runConfig, attachments: uploads = [] }: SendOptions = {},
  ): Promise<TurnResult> {
    const attachments: string[] = [];
    for (const { name, contentType, data } of uploads) {
      const { contentId } = await this.harness.act(({ contents }) =>
        contents.upload(this.tab.address, name, contentType, Buffer.from(data)),
      );
      attachments.push(contentId);
    }
    return this.#submit({ type: "USER_TEXT_INPUT", text, runConfig, attachments });
  }

  sendEvent(
    type: string,
    payload: unknown = {},
    options: { from?: "operator" } = {},
  ): Promise<TurnResult> {
    return this.#submit({ type, payload }, options.from && OPERATOR);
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
    const { address } = this.tab;
    const response = responseTo(request, answer);
    return this.#inActiveTurn(async () => {
      await this.harness.act(({ conversations }) => conversations.respond(address, response));
    });
  }

  /** Decides a review, by default the oldest. Resolves with the turn that the decision starts. */
  async decide(decision: ReviewDecision, review = this.reviews[0]): Promise<TurnResult> {
    if (!review) throw new Error("There is no open review to decide.");
    await this.harness.act((engine) => engine.reviews.decide(OPERATOR, review.requestId, decision));
    return this.lastTurn!;
  }

  stop(): Promise<TurnResult> {
    const harness = this.harness;
    return this.#inActiveTurn(async (runtimeRunId) => {
      const isActive = (): boolean => this.tab.viewer.conversation.activeRunId === runtimeRunId;
      await harness
        .act(({ conversations }) => conversations.interrupt(this.tab.address, { runtimeRunId }))
        .catch((error: unknown) => {
          // A Stop that a crash cut off may have taken effect all the same.
          if (isActive()) throw error;
        });
      if (isActive()) await this.advance(STOP_GRACE_MS);
    });
  }

  /** Changes the agent's config as an operator would, by a JSON merge patch. */
  configure(values: Record<string, unknown>): Promise<void> {
    return this.harness.configure(this.tab.address.agentId, values);
  }

  /** A fork that has the messages up to this one, with the state, cubbies and files of that time. */
  fork(messageId: string): Promise<TestAgent<State>> {
    return this.#fork({ fromMessageId: messageId });
  }

  /** A fork in which this message of the user's had another text. */
  edit(messageId: string, text: string): Promise<TestAgent<State>> {
    return this.#fork({ beforeMessageId: messageId, resend: { text } });
  }

  /** A fork in which this message's turn is taken again. */
  regenerate(messageId: string): Promise<TestAgent<State>> {
    return this.#fork({ beforeMessageId: messageId, resend: {} });
  }

  /** One of `others`, on this same branch. */
  async other<OtherState = UntypedState>(agentId: string): Promise<TestAgent<OtherState>> {
    return new TestAgent(
      this.harness,
      await this.harness.openTab({ ...this.tab.address, agentId }),
    );
  }

  /** The same agent in another session. */
  async session(options: SessionOptions = {}): Promise<TestAgent<State>> {
    return new TestAgent(
      this.harness,
      await this.harness.openSession(this.tab.address.agentId, options),
    );
  }

  /** Moves the clock, firing timers, deadlines and idle timeouts in order. */
  async advance(duration: Duration): Promise<void> {
    const ms = parseDuration(duration);
    if (ms === undefined) throw new TypeError(`advance: the argument ${DURATION_ADVICE}.`);
    await this.harness.world.advance(ms);
    await this.harness.settle();
  }

  /** Kills the server, and starts it again. An open turn resumes. */
  async crash(): Promise<void> {
    await this.harness.world.crash();
    await this.harness.settle();
  }

  /** Puts the real globals back. The agent's results stay readable. */
  close(): Promise<void> {
    return this.harness.world.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #submit(input: TurnInput, principal = this.tab.address.principal): Promise<TurnResult> {
    const harness = this.harness;
    const fields = { inputId: harness.nextId("input"), responderId: this.tab.viewer.responderId };
    // Through JSON, as on the wire.
    const sent = JSON.parse(JSON.stringify({ ...input, ...fields })) as TurnInput;
    const { runtimeRunId } = await harness.act(({ conversations }) =>
      conversations.submit({ ...this.tab.address, principal }, sent),
    );
    return turnResult(this.tab.viewer, runtimeRunId);
  }

  async #fork(request: ForkBranchRequest): Promise<TestAgent<State>> {
    const { harness, tab } = this;
    const branchId = harness.nextId("fork");
    await harness.act(({ branching }) =>
      branching.fork(tab.address, { ...request, newBranchId: branchId }).catch((error: unknown) => {
        // It was made just before a crash, which took only the reply.
        if (!(error instanceof Refusal && error.code === "BranchExists")) throw error;
      }),
    );
    return new TestAgent(harness, await harness.openTab({ ...tab.address, branchId }));
  }

  async #inActiveTurn(action: (runId: string) => Promise<void>): Promise<TurnResult> {
    const { viewer } = this.tab;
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
