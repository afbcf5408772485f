/** Asks another node to run a named procedure, and answers those that ask this one. */
import { Refusal, type RefusalCode, refusalFor } from "../engine/refusal.js";
import { type ErrorInfo, describeError, reviveError } from "../protocol/errors.js";

/** Longer than any procedure waits. A node may live and yet be unable to answer, on a full disk. */
const ANSWER_MS = 120_000;

type Answer =
  | { value: unknown }
  | { refusal: RefusalCode; message: string }
  | { error: ErrorInfo }
  | { declined: true };

export type CallMessage =
  | { kind: "call"; id: number; procedure: string; args: unknown[] }
  | { kind: "answer"; id: number; answer: Answer };

/** The node did not begin the call, so it can safely be made again. */
export class Declined extends Refusal {
  constructor() {
    super("Unavailable", "This is moving to another node. Send it again.");
  }
}

/** The node went before it answered, or took too long. It may or may not have made the call. */
export class Unanswered extends Refusal {
  constructor() {
    super("Unavailable", "The node that had this did not answer. Send it again.");
  }
}

interface Pending {
  node: string;
  sentAt: number;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

export class Calls {
  readonly #pending = new Map<number, Pending>();
  readonly #answering = new Set<Promise<void>>();
  #lastId = 0;

  constructor(
    private readonly send: (node: string, message: CallMessage) => void,
    private readonly serve: (procedure: string, args: unknown[]) => Promise<unknown>,
  ) {}

  make(node: string, procedure: string, args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      const id = ++this.#lastId;
      this.send(node, { kind: "call", id, procedure, args });
      this.#pending.set(id, { node, sentAt: performance.now(), resolve, reject });
    });
  }

  receive(message: CallMessage, sender: string): void {
    const { id } = message;
    if (message.kind === "answer") return this.#settle(id, message.answer);
    const answer = (answer: Answer): void => this.send(sender, { kind: "answer", id, answer });
    const answering = this.serve(message.procedure, message.args)
      .then((value) => answer({ value }))
      .catch((error: unknown) => answer(answerFor(error)))
      .finally(() => this.#answering.delete(answering));
    this.#answering.add(answering);
  }

  /** Resolves once the calls that have been received so far are answered. */
  async answered(): Promise<void> {
    await Promise.all(this.#answering);
  }

  neverArrived(id: number): void {
    this.#settle(id, { declined: true });
  }

  /** A node that has joined since `askedAt` is missing from `alive`, and has not gone. */
  failUnless(alive: Set<string>, askedAt: number): void {
    for (const [id, pending] of this.#pending) {
      const allowedMs = alive.has(pending.node) ? ANSWER_MS : 0;
      if (pending.sentAt + allowedMs > askedAt) continue;
      this.#pending.delete(id);
      pending.reject(new Unanswered());
    }
  }

  failAll(why: unknown): void {
    for (const pending of this.#pending.values()) pending.reject(why);
    this.#pending.clear();
  }

  #settle(id: number, answer: Answer): void {
    const pending = this.#pending.get(id);
    if (!pending) return;
    this.#pending.delete(id);
    if ("value" in answer) pending.resolve(answer.value);
    else if ("refusal" in answer) pending.reject(new Refusal(answer.refusal, answer.message));
    else pending.reject("error" in answer ? reviveError(answer.error) : new Declined());
  }
}

function answerFor(error: unknown): Answer {
  if (error instanceof Declined) return { declined: true };
  const refusal = refusalFor(error);
  return refusal
    ? { refusal: refusal.code, message: refusal.message }
    : { error: describeError(error) };
}
