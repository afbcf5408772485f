/** The methods of `OperatorClient` for what models have used, and what they may use. */
import type {
  Budgets,
  Price,
  UsageDimension,
  UsageFilter,
  UsageRecord,
  UsageTotals,
} from "../protocol/usage.js";
import { AgentClient } from "../client/index.js";

export interface UsageQuery extends Omit<UsageFilter, "from" | "to"> {
  /** ISO 8601 times. */
  from?: string;
  to?: string;
}

export abstract class UsageApi extends AgentClient {
  /** One row for each combination of `groupBy`. A user sees only their own. */
  async getUsage(query: UsageQuery & { groupBy?: UsageDimension[] } = {}): Promise<UsageTotals[]> {
    return this.http.get("/usage", { ...query, groupBy: query.groupBy?.join(",") });
  }

  /** Newest first. */
  async listModelCalls(
    query?: UsageQuery & { offset?: number; limit?: number },
  ): Promise<UsageRecord[]> {
    return this.http.get("/usage/calls", query);
  }

  async getPrices(): Promise<Record<string, Price>> {
    return this.http.get("/prices");
  }

  /** Replaces all prices. Each key is a `provider/model`. */
  async setPrices(prices: Record<string, Price>): Promise<Record<string, Price>> {
    return this.http.send("PUT", "/prices", prices);
  }

  async getBudgets(): Promise<Budgets> {
    return this.http.get("/budgets");
  }

  /** Replaces all budgets. */
  async setBudgets(budgets: Budgets): Promise<Budgets> {
    return this.http.send("PUT", "/budgets", budgets);
  }
}
