/** What model calls have used, and what they may use. Costs are in dollars. */

export interface UsageRecord {
  id: string;
  time: number;
  agentId: string;
  userId: string;
  sessionId: string;
  branchId: string;
  runId: string | null;
  model: string;
  /** A call that stays `started` was cut off by a crash. */
  status: "started" | "completed" | "stopped" | "failed";
  inputTokens: number;
  outputTokens: number;
  /** Null if the model had no price. */
  cost: number | null;
  /** The provider did not report the counts. */
  estimated: boolean;
  /** What counts against budgets: the most it could use until it ends, and then what it used. */
  charged: Spending;
}

export interface Spending {
  tokens: number;
  cost: number;
}

/** For a million tokens. */
export interface Price {
  input: number;
  output: number;
  /** For input that the provider read from its cache. By default as `input`. */
  cachedInput?: number;
}

export interface UserBudget extends Partial<Spending> {
  /** In UTC. */
  period: "day" | "month" | "total";
}

export interface Budgets {
  perTurn?: Partial<Spending>;
  perUser?: UserBudget;
  /** Takes the place of `perUser` for these users. */
  users?: Record<string, UserBudget>;
}

export interface UsageFilter {
  agentId?: string;
  userId?: string;
  sessionId?: string;
  model?: string;
  /** From this time, and before that one. */
  from?: number;
  to?: number;
}

export type UsageDimension = "agentId" | "userId" | "sessionId" | "model" | "day";

export interface UsageTotals extends Partial<Record<UsageDimension, string>> {
  calls: number;
  estimatedCalls: number;
  inputTokens: number;
  outputTokens: number;
  cost: number;
}
