/** Takes turns with the agent: sends lines while it is idle, and answers it when it asks. */
import {
  type AgentClient,
  type AgentError,
  type ChatSession,
  type ConnectionStatus,
  type LiveConversation,
  type QuestionEvent,
  requestIdOf,
} from "../../client/index.js";
import { exitCodeFor, onSignals } from "../signals.js";
import { LineInput } from "./line-input.js";
import { answerTo, promptFor, questionText } from "./questions.js";
import { type Screen, USER_LABEL } from "./screen.js";

/** How long a script waits for a lost server. A person can wait as long as they like. */
const SCRIPT_PATIENCE_MS = 60_000;

export class Dialogue {
  /** Whether a person is typing the messages. If so, a failed turn is not the command's failure. */
  readonly isInteractive: boolean;
  readonly #input = new LineInput(
    () => this.#wake(),
    () => this.#interrupt(),
  );
  /** The id of the run that this side started or answered, until that run ends. */
  #ownRun: Promise<string> | undefined;
  /** Questions that are as good as closed, though the server has yet to say so. */
  readonly #settled = new Set<string>();
  #shownQuestionId: string | undefined;
  #isStopping = false;
  #isOver = false;
  #exitCode = 0;
  #lostTimer: NodeJS.Timeout | undefined;
  #wake = (): void => {};

  constructor(
    client: AgentClient,
    private readonly chat: ChatSession,
    private readonly conversation: LiveConversation,
    private readonly screen: Screen,
    private readonly onlyMessage: string | undefined,
  ) {
    this.isInteractive = onlyMessage === undefined && this.#input.isKeyboard;
    client.onAny((event) => this.#show(() => screen.showEvent(event)));
    client.onStatus((status) => this.#onConnection(status));
    client.onError((error) => this.#giveUp(error.message));
    onSignals(["SIGINT"], () => this.#interrupt());
  }

  /** Resolves with the exit code. */
  async run(): Promise<number> {
    if (this.onlyMessage !== undefined) this.#send(this.onlyMessage, true);
    try {
      while (!this.#isOver) {
        if (!this.#step()) await new Promise<void>((resolve) => (this.#wake = resolve));
      }
      return this.#exitCode;
    } finally {
      this.#input.close();
    }
  }

  get #isBusy(): boolean {
    return this.#ownRun !== undefined || this.conversation.status !== "idle";
  }

  /** Does the next thing, or returns false if that must wait for a line or an event. */
  #step(): boolean {
    const question = this.conversation.requests.find((one) => !this.#settled.has(requestIdOf(one)));
    if (question && !this.#isStopping) return this.#answer(question);
    if (this.#isBusy) return false;

    if (this.onlyMessage !== undefined || (this.#isStopping && !this.isInteractive)) {
      return this.#finish();
    }
    this.#isStopping = false;
    const typedAhead = this.#input.takeTypedAhead();
    const line = typedAhead ?? this.#input.read(USER_LABEL);
    if (line === undefined) return this.#input.hasEnded && this.#finish();
    if (line.trim() !== "") this.#send(line, this.isInteractive && typedAhead === undefined);
    return true;
  }

  #answer(question: QuestionEvent): boolean {
    const id = requestIdOf(question);
    if (this.#shownQuestionId !== id) this.#show(() => this.screen.ask(questionText(question)));
    this.#shownQuestionId = id;

    const line = this.#input.read(promptFor(question));
    if (line === undefined) {
      if (!this.#input.hasEnded) return false;
      this.#show(() => this.screen.note("The question stays open."));
      this.#noteFailure();
      return this.#finish();
    }
    const answer = answerTo(question, line);
    if (answer === undefined) return true;
    this.#settled.add(id);
    this.chat.respond(question, answer).catch((error: AgentError) => {
      this.#settled.delete(id);
      this.#onRefusal(error);
    });
    // The turn may have been started by an earlier command.
    const { activeRunId } = this.conversation;
    if (activeRunId && !this.#ownRun) void this.#follow(Promise.resolve(activeRunId));
    return true;
  }

  #send(text: string, isOnScreen: boolean): void {
    if (isOnScreen) this.screen.skipEcho(text);
    // New text cancels whatever the agent was asking.
    for (const question of this.conversation.requests) this.#settled.add(requestIdOf(question));
    void this.#follow(this.chat.submitText(text).then(({ runtimeRunId }) => runtimeRunId));
  }

  async #follow(run: Promise<string>): Promise<void> {
    this.#ownRun = run;
    try {
      const { cancelled, errorType } = await this.chat.waitForRun(await run);
      if (cancelled || errorType !== undefined) this.#noteFailure();
    } catch (error) {
      this.#onRefusal(error as AgentError);
    } finally {
      this.#ownRun = undefined;
      this.#wake();
    }
  }

  #interrupt(): void {
    if (!this.isInteractive) this.#exitCode = exitCodeFor("SIGINT");
    if (this.#isStopping || !this.#isBusy) return void this.#finish();
    this.#isStopping = true;
    this.#input.hidePrompt();
    this.#stopTurn().catch((error: AgentError) => {
      // A conflict means that the turn had just ended by itself.
      if (!error.isConflict()) this.#onRefusal(error);
    });
  }

  async #stopTurn(): Promise<void> {
    await this.chat.cancelActiveTurn({ runtimeRunId: await this.#ownRun });
  }

  #onConnection(status: ConnectionStatus): void {
    if (status === "reconnecting" && !this.#lostTimer) {
      this.#show(() => this.screen.note("Lost the server. Reconnecting…"));
      this.#lostTimer = setTimeout(() => {
        if (!this.isInteractive) this.#giveUp("The server did not come back within a minute.");
      }, SCRIPT_PATIENCE_MS);
    } else if (status === "connected" && this.#lostTimer) {
      clearTimeout(this.#lostTimer);
      this.#lostTimer = undefined;
      this.#show(() => this.screen.note("Reconnected."));
    }
  }

  /** A person can try again. A script's later lines may depend on this one, so it ends. */
  #onRefusal({ message }: AgentError): void {
    if (this.isInteractive) this.#show(() => this.screen.error(message));
    else this.#giveUp(message);
  }

  #giveUp(message: string): void {
    this.#show(() => this.screen.error(message));
    this.#exitCode ||= 1;
    this.#finish();
  }

  #noteFailure(): void {
    if (!this.isInteractive) this.#exitCode ||= 1;
  }

  #finish(): true {
    this.#isOver = true;
    this.#wake();
    return true;
  }

  /** The prompt makes way, and the next step draws it again if it is still wanted. */
  #show(print: () => void): void {
    if (this.#isOver) return;
    this.#input.hidePrompt();
    print();
    this.#wake();
  }
}
