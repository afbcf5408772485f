/** What a test can see of one agent on one branch. */
import type { ConversationMessage } from "../client/conversation/message.js";
import type { AgentEvent } from "../client/events.js";
import { toAttachment } from "../engine/door/files.js";
import type { QuestionEvent } from "../protocol/events.js";
import type { LogLevel } from "../protocol/executor-messages.js";
import type { JsonObject } from "../protocol/json.js";
import type { Attachment, ReviewRequest } from "../protocol/resources.js";
import { rowsOf } from "../protocol/sql.js";
import { fromWire, toStatement } from "../runtime/cubby.js";
import { idOfFile } from "../runtime/files.js";
import type { SqlParameters, SqlValue } from "../sdk/cubby.js";
import type { SentRequest } from "./fetch-stand-in.js";
import type { Harness, Tab } from "./harness.js";
import type { LifecycleEvent } from "./lifecycle-recorder.js";
import type { ModelCall } from "./models/script.js";
import { SandboxView } from "./sandbox-view.js";
import { type PublishedEvent, type TurnResult, publishedIn, turnResult } from "./turn-result.js";

export class AgentView<State> {
  constructor(
    protected readonly harness: Harness,
    protected readonly tab: Tab,
  ) {}

  /** The transcript, as a client's reducer has it. */
  get messages(): readonly ConversationMessage[] {
    return this.tab.viewer.conversation.messages;
  }

  /** What the branch's agents passed to `ctx.emit` and `ctx.publish`. */
  get published(): PublishedEvent[] {
    return publishedIn(this.events);
  }

  /** Every event that a client was sent. */
  get events(): AgentEvent[] {
    return [...this.tab.viewer.events];
  }

  /** A copy of the stored state, private keys included. Empty before the first turn. */
  get state(): State {
    const { ledger, address } = this.tab;
    return structuredClone(ledger?.states.get(address.agentId)?.data ?? {}) as State;
  }

  /** The state as clients see it. */
  get sharedState(): JsonObject {
    return this.tab.viewer.conversation.state;
  }

  /** The open questions to the user, oldest first. */
  get requests(): readonly QuestionEvent[] {
    return this.tab.viewer.conversation.requests;
  }

  /** The open questions to staff, oldest first. */
  get reviews(): ReviewRequest[] {
    return [...(this.tab.ledger?.reviews.values() ?? [])];
  }

  /** The agent's schedules, each with the next time that it is due. */
  get schedules(): { key: string; at: Date; payload: unknown }[] {
    const all = [...(this.tab.ledger?.schedules.values() ?? [])];
    const own = all.filter(({ agentId }) => agentId === this.tab.address.agentId);
    return own.map(({ key, at, payload }) => ({ key, at: new Date(at), payload }));
  }

  get files(): Attachment[] {
    return [...(this.tab.ledger?.files.values() ?? [])].map(toAttachment);
  }

  get lifecycle(): LifecycleEvent[] {
    return this.harness.recorder.eventsAt(this.tab.address);
  }

  /** The requests that reached the `fetch` stand-in, from any conversation of the test. */
  get fetches(): SentRequest[] {
    return [...this.harness.fetches];
  }

  /** The calls to scripted models, from any conversation. One that a crash repeats is listed once. */
  get modelCalls(): ModelCall[] {
    return [...this.harness.models.calls];
  }

  /** Console output, and failures with their stack traces, from any conversation of the test. */
  get logs(): { level: LogLevel; text: string }[] {
    return [...this.harness.logs];
  }

  get now(): Date {
    return new Date(this.harness.world.time.now);
  }

  /** The branch's latest turn, as it stands now. */
  get lastTurn(): TurnResult | undefined {
    const { viewer } = this.tab;
    const started = viewer.events.findLast((event) => event.type === "BRANCH_RUN_STARTED");
    return started && turnResult(viewer, started.runtimeRunId);
  }

  /** Reads from one of the agent's cubbies. */
  async query<Row = Record<string, SqlValue>>(
    alias: string,
    sql: string,
    params?: SqlParameters,
  ): Promise<Row[]> {
    const statement = toStatement(sql, params);
    const { address } = this.tab;
    const result = await this.harness.act(({ conversations }) =>
      conversations.query(address, alias, statement),
    );
    return rowsOf(result, fromWire) as Row[];
  }

  sandbox(name: string): SandboxView {
    return new SandboxView(this.harness, { ...this.tab.address, name });
  }

  async readFile(file: Attachment | string): Promise<Uint8Array> {
    const id = idOfFile(file);
    const bytes = await this.harness.act(async ({ contents }) =>
      contents.read(await contents.find(this.tab.address, id)),
    );
    return new Uint8Array(bytes);
  }
}
