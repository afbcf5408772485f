import type {
  AgentClient,
  AnswerTo,
  ConnectionStatus,
  ConversationMessage,
  ConversationStatus,
  InputReceipt,
  QuestionEvent,
  ResentBranch,
  RespondResult,
  RunError,
  SubmitTextOptions,
  TurnOptions,
} from "../client/index.js";

export interface UseAgentOptions {
  /** Make it once, outside of any component. */
  client: AgentClient;
  agentId: string;
  /** Without one, the first send starts a session. */
  sessionId?: string;
  branchId?: string;
  /** Load history in pages of about this many events. By default, all of it at once. */
  limit?: number;
}

export interface AgentSnapshot<State> {
  /** A token replaces its own message and no other, so a `memo` row renders only when it changed. */
  messages: readonly ConversationMessage[];
  /** The keys that the agent shares. Undefined until a session has loaded. */
  state: State | undefined;
  status: ConversationStatus | "loading";
  requests: readonly QuestionEvent[];
  /** Why the last turn failed, or why the conversation could not be loaded. */
  error: RunError | undefined;
  connection: ConnectionStatus;
  sessionId: string | undefined;
  branchId: string;
  hasEarlier: boolean;
}

export interface Sent extends InputReceipt {
  sessionId: string;
}

/** Each keeps its identity for as long as the session does, and rejects with an `AgentError`. */
export interface AgentActions {
  send: (text: string, options?: SubmitTextOptions) => Promise<Sent>;
  sendEvent: (type: string, payload?: unknown, options?: TurnOptions) => Promise<Sent>;
  stop: () => Promise<void>;
  respond: <Question extends QuestionEvent>(
    request: Question,
    answer: AnswerTo<Question>,
  ) => Promise<RespondResult>;
  edit: (messageId: string, text: string) => Promise<ResentBranch>;
  regenerate: (messageId: string) => Promise<ResentBranch>;
  switchBranch: (branchId: string) => Promise<void>;
  loadEarlier: () => Promise<void>;
}
