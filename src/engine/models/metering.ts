/**
 * Records every model call, and keeps it within the budgets. The most that a call could use is
 * reserved in the store before it is made, so that calls in parallel cannot overspend.
 */
import { namedError } from "../../protocol/errors.js";
import { orderedId } from "../../protocol/ids.js";
import type { Budgets, Price, Spending, UsageRecord, UserBudget } from "../../protocol/usage.js";
import type { Store } from "../../store/store.js";

/** The cap on a reply's length, where a budget applies and the agent has set none. */
const DEFAULT_OUTPUT_TOKENS = 4096;
/** With less room than this, a call would only be cut short. */
const MIN_OUTPUT_TOKENS = 16;
const MILLION = 1e6;
const DAY_MS = 86_400_000;

export type CallOrigin = Pick<
  UsageRecord,
  "time" | "agentId" | "userId" | "sessionId" | "branchId" | "runId" | "model"
>;

export interface Wish {
  inputTokens: number;
  maxOutputTokens: number | undefined;
}

export interface Reservation {
  record: UsageRecord;
  maxOutputTokens: number | undefined;
}

export interface Counts {
  inputTokens: number;
  cachedInputTokens?: number;
  outputTokens: number;
  estimated: boolean;
}

interface Settings {
  prices: Record<string, Price>;
  budgets: Budgets;
}

export class Metering {
  settings: Settings = { prices: {}, budgets: {} };

  constructor(private readonly store: Store) {}

  async load(): Promise<void> {
    for (const [name, json] of await this.store.listValues({ prefix: "metering/" })) {
      Object.assign(this.settings, {
        [name.slice("metering/".length)]: JSON.parse(json) as unknown,
      });
    }
  }

  async change<Name extends keyof Settings>(
    name: Name,
    value: Settings[Name],
  ): Promise<Settings[Name]> {
    await this.store.updateValue({ name: `metering/${name}` }, () => JSON.stringify(value));
    return (this.settings[name] = value);
  }

  /** `turn` is what the open turn has been charged so far. The reservation is added to it. */
  async reserve(origin: CallOrigin, wish: Wish, turn: Spending): Promise<Reservation> {
    const { perTurn, perUser, users = {} } = this.settings.budgets;
    const userBudget = Object.hasOwn(users, origin.userId) ? users[origin.userId] : perUser;
    const price = this.#priceOf(origin.model);
    const since = userBudget && periodStart(userBudget, origin.time);
    let { maxOutputTokens } = wish;
    let added: Spending = { tokens: 0, cost: 0 };

    const decide = (spent: Spending): UsageRecord => {
      for (const [whose, budget, used] of [
        ["turn", perTurn, turn],
        ["user", userBudget, spent],
      ] as const) {
        if (!budget) continue;
        const room = outputRoom(budget, used, wish.inputTokens, price, origin.model);
        const wanted = maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS;
        if (room < Math.min(wanted, MIN_OUTPUT_TOKENS)) throw exceeded(whose, budget);
        maxOutputTokens = Math.min(wanted, room);
      }
      const { inputTokens } = wish;
      added = spendingOf(
        { inputTokens, outputTokens: maxOutputTokens ?? 0, estimated: true },
        price,
      );
      addTo(turn, added, 1);
      const cost = price
        ? spendingOf({ inputTokens, outputTokens: 0, estimated: true }, price).cost
        : null;
      const counts = { inputTokens, outputTokens: 0, cost, estimated: true };
      return { id: orderedId(), ...origin, status: "started", ...counts, charged: added };
    };
    try {
      return {
        record: await this.store.reserveUsage(origin.userId, since, decide),
        maxOutputTokens,
      };
    } catch (error) {
      addTo(turn, added, -1);
      throw error;
    }
  }

  /** Returns what the call is now charged. */
  settle(
    { record }: Reservation,
    status: UsageRecord["status"],
    counts: Counts,
    turn: Spending,
  ): Spending {
    const price = this.#priceOf(record.model);
    const charged = spendingOf(counts, price);
    addTo(turn, record.charged, -1);
    addTo(turn, charged, 1);
    const { inputTokens, outputTokens, estimated } = counts;
    const cost = price ? charged.cost : null;
    // If this is lost, the reservation stands, marked as an estimate.
    this.store
      .putUsage({ ...record, status, inputTokens, outputTokens, cost, estimated, charged })
      .catch(() => {});
    return charged;
  }

  #priceOf(model: string): Price | undefined {
    return Object.hasOwn(this.settings.prices, model) ? this.settings.prices[model] : undefined;
  }
}

function spendingOf(
  { inputTokens, cachedInputTokens = 0, outputTokens }: Counts,
  price: Price | undefined,
): Spending {
  const { input = 0, output = 0, cachedInput = input } = price ?? {};
  const cost =
    (inputTokens - cachedInputTokens) * input +
    cachedInputTokens * cachedInput +
    outputTokens * output;
  return { tokens: inputTokens + outputTokens, cost: cost / MILLION };
}

function addTo(total: Spending, amount: Spending, sign: 1 | -1): void {
  total.tokens += sign * amount.tokens;
  total.cost += sign * amount.cost;
}

/** How many output tokens fit in what is left of a budget, after the input. */
function outputRoom(
  budget: Partial<Spending>,
  used: Spending,
  inputTokens: number,
  price: Price | undefined,
  model: string,
): number {
  const tokens = (budget.tokens ?? Infinity) - used.tokens - inputTokens;
  if (budget.cost === undefined) return tokens;
  if (!price) {
    const message = `There is a budget in dollars, and ${model} has no price. Set one at PUT /prices.`;
    throw namedError("BudgetExceededError", message);
  }
  const left = (budget.cost - used.cost) * MILLION - inputTokens * price.input;
  return Math.min(
    tokens,
    left < 0 ? -1 : Math.floor(left / price.output) || (price.output ? 0 : Infinity),
  );
}

function periodStart({ period }: UserBudget, now: number): number {
  if (period === "day") return now - (now % DAY_MS);
  const date = new Date(now);
  return period === "month" ? Date.UTC(date.getUTCFullYear(), date.getUTCMonth()) : 0;
}

function exceeded(whose: string, budget: Partial<UserBudget>): Error {
  const amounts = [
    budget.tokens !== undefined && `${budget.tokens} tokens`,
    budget.cost !== undefined && `$${budget.cost}`,
  ];
  const period = budget.period && budget.period !== "total" ? ` a ${budget.period}` : "";
  const message = `The model was not called: that could pass this ${whose}'s budget of ${amounts.filter(Boolean).join(" and ")}${period}.`;
  return namedError("BudgetExceededError", message);
}
