/** The reviews of all conversations, as staff list and decide them. */
import type { RespondResult } from "../protocol/inputs.js";
import type { ListRequestsOptions, ReviewDecision, ReviewRequest } from "../protocol/resources.js";
import type { Branches } from "./branches.js";
import { respondResult } from "./door/decisions.js";
import type { Principal } from "./principal.js";
import type { Services } from "./services.js";

export class ReviewDesk {
  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
  ) {}

  /** An operator sees all of them, and a user those of their roles. */
  async list(
    { isOperator, roles = [] }: Principal,
    options: ListRequestsOptions,
  ): Promise<ReviewRequest[]> {
    const { store } = this.services;
    const { role, offset = 0, limit = 50 } = options;
    if (isOperator) return store.listReviews({ role, offset, limit });
    const own = [...new Set(roles)].filter((name) => name === (role ?? name));
    const lists = await Promise.all(
      own.map((name) => store.listReviews({ role: name, offset: 0, limit: offset + limit })),
    );
    return lists
      .flat()
      .sort((a, b) => a.createdAt.localeCompare(b.createdAt))
      .slice(offset, offset + limit);
  }

  async decide(principal: Principal, id: string, decision: ReviewDecision): Promise<RespondResult> {
    const { isOperator, roles = [] } = principal;
    const review = await this.services.store.findReview(id);
    const mayDecide = review && (isOperator || roles.includes(review.role));
    return mayDecide ? this.record(review, principal, decision) : respondResult("notFound", id);
  }

  /** It checks no right. */
  async record(
    { sessionId, branchId, requestId }: ReviewRequest,
    { caller }: Principal,
    decision: ReviewDecision,
  ): Promise<RespondResult> {
    const branch = await this.branches.load(sessionId, branchId);
    if (!branch) return respondResult("notFound", requestId);
    return branch.reviews.decide(requestId, decision, { ...caller, kind: "operator" });
  }
}
