/** The open turn's questions to the user. Each is stored, has a deadline, and is decided once. */
import type { QuestionCall } from "../../protocol/effects.js";
import type { Outcome } from "../../protocol/errors.js";
import type { ProtocolEvent } from "../../protocol/events.js";
import {
  type PermissionResponse,
  type RequestResponse,
  type RespondResult,
  type RespondStatus,
  answeredRequestId,
} from "../../protocol/inputs.js";
import type { Branch } from "../branch.js";
import { idAt } from "../log/ids.js";
import type { Question } from "../log/records.js";
import { isoTime } from "../time.js";
import { offerClientTools } from "./client-tools.js";
import { closeRequest, lateResult, respondResult } from "./decisions.js";
import {
  defaultWaitMs,
  expiryReason,
  outcomeOfAnswer,
  outcomeOfSilence,
  requestEvent,
  responseTypeOf,
} from "./question-kinds.js";

export const MAX_OPEN_QUESTIONS = 100;

export class Questions {
  constructor(private readonly branch: Branch) {}

  isWaitingFor(callKey: string): boolean {
    return this.#open().some((question) => question.callKey === callKey);
  }

  /** The questions for a person that were asked by this sequence number. */
  askedBy(sequenceNumber: number): ProtocolEvent[] {
    const asked = this.#forPeople().filter((question) => question.sequenceNumber <= sequenceNumber);
    return asked.map(({ event }) => event);
  }

  /** Returns the outcome only if a standing answer makes asking needless. */
  ask(callKey: string, call: QuestionCall): Outcome | undefined {
    const { log, services, turn } = this.branch;
    const { agentId } = turn!.input;
    if (call.kind === "permission") {
      const approved = this.branch.grants.get(grantName(agentId, call.name));
      const reason = "The user chose always to deny this.";
      if (approved !== undefined) return { value: approved ? { approved } : { approved, reason } };
    }
    if (log.ledger.questions.size >= MAX_OPEN_QUESTIONS) {
      throw new RangeError(`${MAX_OPEN_QUESTIONS} questions are open. Await some answers first.`);
    }

    const id = `${idAt(log.key, log.head.position)}-q`;
    const askedAt = services.clock.now();
    const expiresAt = askedAt + Math.ceil(call.timeoutMs ?? defaultWaitMs(call));
    const event = requestEvent(call, id, agentId, expiresAt);
    const isTool = call.kind === "clientTool";
    log.append({
      type: "AGENT_REQUEST_STARTED",
      requestId: id,
      sourceName: agentId,
      requestEventType: event.type,
      expectedResponseEventType: responseTypeOf(event),
      responsePolicy: isTool ? "targetedResponder" : "firstValidResponseWins",
      visibility: isTool ? "eligibleRespondersOnly" : "allObservers",
      startedAt: isoTime(askedAt),
    });
    if (!isTool) log.append(event);
    const sequenceNumber = log.head.sequence;
    log.append(["question", { id, callKey, event, sequenceNumber, askedAt, expiresAt }]);
    if (isTool) offerClientTools(this.branch);
    log.flush();
    this.branch.setAlarm();
    return undefined;
  }

  async respond(response: RequestResponse): Promise<RespondResult> {
    const { log, services } = this.branch;
    const requestId = answeredRequestId(response);
    this.expire(services.clock.now());
    const question = log.ledger.questions.get(requestId);
    if (!question) return lateResult(log, requestId);

    const status = this.#check(question, response);
    if (status === "accepted") this.#resolve(question, response);
    await log.flushed();
    return respondResult(status, requestId);
  }

  expire(now: number): void {
    for (const question of this.#open()) {
      if (question.expiresAt > now) continue;
      const timeout = question.expiresAt - question.askedAt;
      const fields = { ...fieldsOf(question), timeout, expiredAt: isoTime(now) };
      this.branch.log.append({ type: "AGENT_REQUEST_EXPIRED", ...fields });
      const reason = expiryReason(question.event);
      this.#close(
        question,
        "timedOut",
        outcomeOfSilence(question.event, "RequestExpiredError", reason),
      );
    }
  }

  get awaitsPerson(): boolean {
    return this.#forPeople().length > 0;
  }

  /** The user wrote something instead of answering. */
  overtake(): void {
    const reason = "The user sent a new message instead of answering.";
    for (const question of this.#forPeople()) {
      this.#cancel(
        question,
        reason,
        outcomeOfSilence(question.event, "RequestCancelledError", reason),
      );
    }
  }

  /** Without an outcome, the code that asked is never told: it has stopped waiting. */
  closeAll(reason: string, outcome?: Outcome): void {
    if (this.branch.log.ledger.questions.size === 0) return;
    for (const question of this.#open()) this.#cancel(question, reason, outcome);
  }

  #open(): Question[] {
    return [...this.branch.log.ledger.questions.values()];
  }

  #forPeople(): Question[] {
    return this.#open().filter(({ event }) => event.type !== "CLIENT_TOOL_INVOKE_REQUEST");
  }

  #check(question: Question, response: RequestResponse): RespondStatus {
    if (this.branch.log.ledger.turn?.stop) return "cancelled";
    if (response.type !== responseTypeOf(question.event)) return "responseTypeMismatch";
    const { responderId } = response;
    const isOther = question.responderId && responderId && responderId !== question.responderId;
    return isOther ? "targetMismatch" : "accepted";
  }

  #resolve(question: Question, response: RequestResponse): void {
    const { log, services } = this.branch;
    log.append({
      type: "AGENT_REQUEST_RESOLVED",
      ...fieldsOf(question),
      responseEventType: response.type,
      responderId: response.responderId,
      resolvedAt: isoTime(services.clock.now()),
    });
    if (response.type === "PERMISSION_RESPONSE") this.#decidePermission(question, response);
    this.#close(question, "alreadyResolved", outcomeOfAnswer(response));
  }

  #decidePermission(
    { id, event }: Question,
    { approved, reason, choice }: PermissionResponse,
  ): void {
    if (event.type !== "PERMISSION_REQUEST") return;
    const fields = { permissionId: id, sourceName: event.sourceName };
    const { log, grants } = this.branch;
    if (approved) log.append({ type: "PERMISSION_APPROVED", ...fields });
    else log.append({ type: "PERMISSION_DENIED", ...fields, reason: reason ?? "" });

    // A choice that contradicts the answer it came with is not remembered.
    if (choice !== (approved ? "allow_always" : "deny_always")) return;
    const name = grantName(event.sourceName, event.functionName);
    grants.set(name, approved);
    (log.batch.extras.grants ??= []).push([name, approved]);
  }

  #cancel(question: Question, reason: string, outcome: Outcome | undefined): void {
    const { log, services } = this.branch;
    log.append(cancelledEvent(question, reason, services.clock.now()));
    this.#close(question, "cancelled", outcome);
  }

  #close({ id, callKey }: Question, status: RespondStatus, outcome: Outcome | undefined): void {
    const { log, calls, turn } = this.branch;
    closeRequest(log, id, status);
    if (outcome) calls.settleInTurn(callKey, outcome);
    else turn?.attempt?.instance.forget(callKey);
  }
}

export function cancelledEvent(question: Question, reason: string, now: number): ProtocolEvent {
  return {
    type: "AGENT_REQUEST_CANCELLED",
    ...fieldsOf(question),
    reason,
    cancelledAt: isoTime(now),
  };
}

/** A grant to one agent says nothing about another's tool of the same name. */
function grantName(agentId: string, tool: string): string {
  return `${agentId}:${tool}`;
}

function fieldsOf({ id, event }: Question): {
  requestId: string;
  sourceName: string;
  requestEventType: string;
} {
  return { requestId: id, sourceName: event.sourceName ?? "", requestEventType: event.type };
}
