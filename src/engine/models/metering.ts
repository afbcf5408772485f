/**
 * Records every model call, and keeps it within the budgets. The most that a call could use is
 * reserved in the store before it is made, so that calls in parallel cannot overspend.
 */
import { orderedId } from "../../protocol/ids.js";
import type { Budgets, Price, Spending, UsageRecord } from "../../protocol/usage.js";
import type { Store } from "../../store/store.js";
import {
  type Allowance,
  type Tokens,
  type Wish,
  affordableOutput,
  periodStart,
  spendingOf,
} from "./budgets.js";

const SETTINGS_PREFIX = "metering/";

export type CallOrigin = Pick<
  UsageRecord,
  "time" | "agentId" | "userId" | "sessionId" | "branchId" | "runId" | "model"
>;

export interface Reservation {
  record: UsageRecord;
  maxOutputTokens: number | undefined;
}

export interface Counts extends Tokens {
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
    for (const [key, json] of await this.store.listValues({ prefix: SETTINGS_PREFIX })) {
      const name = key.slice(SETTINGS_PREFIX.length);
      Object.assign(this.settings, { [name]: JSON.parse(json) as unknown });
    }
  }

  async change<Name extends keyof Settings>(
    name: Name,
    value: Settings[Name],
  ): Promise<Settings[Name]> {
    await this.store.updateValue({ name: SETTINGS_PREFIX + name }, () => JSON.stringify(value));
    return (this.settings[name] = value);
  }

  /** `turn` is what the open turn has been charged so far. The reservation is added to it. */
  async reserve(origin: CallOrigin, wish: Wish, turn: Spending): Promise<Reservation> {
    const { perTurn = {}, perUser, users = {} } = this.settings.budgets;
    const userBudget = Object.hasOwn(users, origin.userId) ? users[origin.userId] : perUser;
    const since = userBudget && periodStart(userBudget, origin.time);
    let reservation: Reservation | undefined;

    // The store calls this between reservations, so it sees every earlier one.
    const decide = (spentByUser: Spending): UsageRecord => {
      const allowances: Allowance[] = [
        { whose: "turn", budget: perTurn, used: turn },
        { whose: "user", budget: userBudget ?? {}, used: spentByUser },
      ];
      reservation = this.#reservationFor(origin, wish, allowances.filter(setsALimit));
      addTo(turn, reservation.record.charged, 1);
      return reservation.record;
    };
    try {
      await this.store.reserveUsage(origin.userId, since, decide);
      return reservation!;
    } catch (error) {
      if (reservation) addTo(turn, reservation.record.charged, -1);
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

  /** The record is what a crash leaves: it shows the input, and is charged the most it could use. */
  #reservationFor(origin: CallOrigin, wish: Wish, allowances: Allowance[]): Reservation {
    const { inputTokens, thinkingTokens = 0 } = wish;
    const price = this.#priceOf(origin.model);
    const maxOutputTokens = affordableOutput(wish, allowances, origin.model, price);
    const inputOnly = { inputTokens, outputTokens: 0 };
    const most = { inputTokens, outputTokens: (maxOutputTokens ?? 0) + thinkingTokens };
    const record: UsageRecord = {
      id: orderedId(),
      ...origin,
      status: "started",
      ...inputOnly,
      cost: price ? spendingOf(inputOnly, price).cost : null,
      estimated: true,
      charged: spendingOf(most, price),
    };
    return { record, maxOutputTokens };
  }

  #priceOf(model: string): Price | undefined {
    const { prices } = this.settings;
    return Object.hasOwn(prices, model) ? prices[model] : undefined;
  }
}

function setsALimit({ budget }: Allowance): boolean {
  return budget.tokens !== undefined || budget.cost !== undefined;
}

function addTo(total: Spending, amount: Spending, sign: 1 | -1): void {
  total.tokens += sign * amount.tokens;
  total.cost += sign * amount.cost;
}
