/** The methods of `AgentHttpApi` for what models have used, and what they may use. */
import type {
  Budgets,
  Price,
  UsageDimension,
  UsageFilter,
  UsageRecord,
  UsageTotals,
} from "../../protocol/usage.js";
import { type Http, toJson } from "./http.js";
import { withQuery } from "./paths.js";

export interface UsageQuery extends Omit<UsageFilter, "from" | "to"> {
  /** ISO 8601 times. */
  from?: string;
  to?: string;
}

export abstract class UsageApi {
  protected abstract readonly http: Http;

  /** One row for each combination of `groupBy`. A user sees only their own. */
  async getUsage(query: UsageQuery & { groupBy?: UsageDimension[] } = {}): Promise<UsageTotals[]> {
    return this.http.json(withQuery("/usage", { ...query, groupBy: query.groupBy?.join(",") }));
  }

  /** Newest first. */
  async listModelCalls(
    query?: UsageQuery & { offset?: number; limit?: number },
  ): Promise<UsageRecord[]> {
    return this.http.json(withQuery("/usage/calls", query));
  }

  async getPrices(): Promise<Record<string, Price>> {
    return this.http.json("/prices");
  }

  /** Replaces all prices. Each key is a `provider/model`. */
  async setPrices(prices: Record<string, Price>): Promise<Record<string, Price>> {
    return this.http.json("/prices", { method: "PUT", body: toJson(prices) });
  }

  async getBudgets(): Promise<Budgets> {
    return this.http.json("/budgets");
  }

  /** Replaces all budgets. */
  async setBudgets(budgets: Budgets): Promise<Budgets> {
    return this.http.json("/budgets", { method: "PUT", body: toJson(budgets) });
  }
}
