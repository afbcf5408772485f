/** The arithmetic of prices and budgets. */
import { namedError } from "../../protocol/errors.js";
import type { Price, Spending, UserBudget } from "../../protocol/usage.js";

/** The cap on a reply's length, where a budget applies and the agent has set none. */
const DEFAULT_OUTPUT_TOKENS = 4096;
/** With less room than this, a call would only be cut short. */
const MIN_OUTPUT_TOKENS = 16;
const MILLION = 1e6;
const DAY_MS = 86_400_000;

export interface Wish {
  inputTokens: number;
  maxOutputTokens: number | undefined;
  /** Output that the provider allows on top of `maxOutputTokens`. */
  thinkingTokens?: number;
}

export interface Tokens {
  inputTokens: number;
  cachedInputTokens?: number;
  outputTokens: number;
}

export interface Allowance {
  whose: "turn" | "user";
  budget: Partial<UserBudget>;
  used: Spending;
}

export function spendingOf(tokens: Tokens, price: Price | undefined): Spending {
  const { inputTokens, cachedInputTokens = 0, outputTokens } = tokens;
  const { input = 0, output = 0, cachedInput = input } = price ?? {};
  const inputCost = (inputTokens - cachedInputTokens) * input + cachedInputTokens * cachedInput;
  return {
    tokens: inputTokens + outputTokens,
    cost: (inputCost + outputTokens * output) / MILLION,
  };
}

/** The longest reply that fits in every budget. Throws if there is no room for one. */
export function affordableOutput(
  wish: Wish,
  allowances: Allowance[],
  model: string,
  price: Price | undefined,
): number | undefined {
  if (allowances.length === 0) return wish.maxOutputTokens;
  const { inputTokens, thinkingTokens = 0, maxOutputTokens = DEFAULT_OUTPUT_TOKENS } = wish;
  const fixed = spendingOf({ inputTokens, outputTokens: thinkingTokens }, price);
  const rooms = allowances.map((allowance) => {
    if (allowance.budget.cost !== undefined && !price) throw unpriced(model);
    const room = outputRoom(allowance, fixed, price?.output ?? 0);
    if (room < Math.min(maxOutputTokens, MIN_OUTPUT_TOKENS)) throw exceeded(allowance);
    return room;
  });
  return Math.min(maxOutputTokens, ...rooms);
}

export function periodStart({ period }: UserBudget, now: number): number {
  if (period === "day") return now - (now % DAY_MS);
  const date = new Date(now);
  return period === "month" ? Date.UTC(date.getUTCFullYear(), date.getUTCMonth()) : 0;
}

/** Negative if not even the fixed part of the call fits. */
function outputRoom({ budget, used }: Allowance, fixed: Spending, outputPrice: number): number {
  const tokensLeft = (budget.tokens ?? Infinity) - used.tokens - fixed.tokens;
  const costLeft = (budget.cost ?? Infinity) - used.cost - fixed.cost;
  if (costLeft < 0) return -1;
  if (outputPrice === 0) return tokensLeft;
  return Math.min(tokensLeft, Math.floor((costLeft * MILLION) / outputPrice));
}

function unpriced(model: string): Error {
  const message = `There is a budget in dollars, and ${model} has no price. Set one at PUT /prices.`;
  return namedError("BudgetExceededError", message);
}

function exceeded({ whose, budget: { tokens, cost, period = "total" } }: Allowance): Error {
  const amounts = [];
  if (tokens !== undefined) amounts.push(`${tokens} tokens`);
  if (cost !== undefined) amounts.push(`$${cost}`);
  const budget = amounts.join(" and ") + (period === "total" ? "" : ` a ${period}`);
  const message = `The model was not called: that could pass this ${whose}'s budget of ${budget}.`;
  return namedError("BudgetExceededError", message);
}
