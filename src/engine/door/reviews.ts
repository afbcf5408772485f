/** Questions for staff. The turn does not wait: each decision comes back as a new input. */
import type { Caller } from "../../protocol/contract.js";
import type { ReviewCall } from "../../protocol/effects.js";
import type { RespondResult } from "../../protocol/inputs.js";
import type { ReviewDecision, ReviewRequest } from "../../protocol/resources.js";
import type { Branch } from "../branch.js";
import { idAt } from "../log/ids.js";
import { SYSTEM } from "../principal.js";
import { isoTime } from "../time.js";
import { closeRequest, lateResult, respondResult } from "./decisions.js";
import { PERSON_WAIT_MS } from "./question-kinds.js";

export const REVIEW_INPUT = "review";
const MAX_OPEN_REVIEWS = 1000;

export class Reviews {
  constructor(private readonly branch: Branch) {}

  open(agentId: string, call: ReviewCall): { requestId: string } {
    const { log, services, session } = this.branch;
    if (log.ledger.reviews.size >= MAX_OPEN_REVIEWS) {
      throw new RangeError(`${MAX_OPEN_REVIEWS} reviews are open on this branch already.`);
    }
    const now = services.clock.now();
    const review: ReviewRequest = {
      requestId: `${idAt(log.key, log.head.position)}-r`,
      agentId,
      sessionId: session.id,
      branchId: this.branch.id,
      role: call.role,
      name: call.name,
      arguments: call.arguments,
      description: call.description,
      createdAt: isoTime(now),
      expiresAt: isoTime(now + Math.ceil(call.timeoutMs ?? PERSON_WAIT_MS)),
    };
    log.append(["review", review]);
    (log.batch.extras.openedReviews ??= []).push(review);
    this.branch.setAlarm();
    return { requestId: review.requestId };
  }

  async decide(requestId: string, decision: ReviewDecision, by: Caller): Promise<RespondResult> {
    const { log, services } = this.branch;
    this.expire(services.clock.now());
    const review = log.ledger.reviews.get(requestId);
    if (!review) return lateResult(log, requestId);
    this.#close(review, decision, by);
    await log.flushed();
    return respondResult("accepted", requestId);
  }

  expire(now: number): void {
    for (const review of this.branch.log.ledger.reviews.values()) {
      if (Date.parse(review.expiresAt) <= now) this.#close(review, undefined, SYSTEM.caller);
    }
  }

  #close(review: ReviewRequest, decision: ReviewDecision | undefined, caller: Caller): void {
    const { log, inbox } = this.branch;
    const { requestId, agentId, role, name } = review;
    closeRequest(log, requestId, decision ? "alreadyResolved" : "timedOut");
    (log.batch.extras.closedReviews ??= []).push(requestId);
    const { approved, reason } = decision ?? { approved: false, reason: "Nobody decided in time." };
    const outcome = { approved, reason, expired: !decision };
    const payload = { requestId, role, name, arguments: review.arguments, ...outcome };
    inbox.enqueue({ agentId, type: REVIEW_INPUT, payload, caller });
  }
}
