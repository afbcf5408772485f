/** A branch's open response bodies, and what is known of those that a restart cut off. */
import { interrupted, isSafeToResend, openResponse } from "../../effects/fetch.js";
import type { ResponseBody } from "../../effects/response-body.js";
import type { BodyPart, Call, FetchCall, FetchResult } from "../../protocol/effects.js";
import type { Outcome } from "../../protocol/errors.js";
import type { Instance } from "../agents/instance.js";
import type { Services } from "../services.js";

/** Past this, the oldest unfinished body is closed. Most likely nobody meant to read it. */
const MAX_OPEN_BODIES = 256;

interface OpenBody {
  agentId: string;
  canAskAgain: boolean;
  body: ResponseBody;
}

interface Recalled {
  call: FetchCall;
  /** The parts that the journal gave, in base64. */
  parts: string[];
}

export class Fetches {
  readonly #open = new Map<string, OpenBody>();
  readonly #recalled = new Map<string, Recalled>();

  constructor(private readonly services: Services) {}

  async open(
    instance: Instance,
    key: string,
    call: FetchCall,
    signal: AbortSignal,
    alreadyRead?: Buffer,
  ): Promise<FetchResult> {
    signal.throwIfAborted();
    const { fetch, clock } = this.services;
    const { manifest } = instance.deployment;
    const { result, body } = await openResponse(
      call,
      { fetch, clock, manifest, signal },
      alreadyRead,
    );
    if (result.done) return result;
    this.#open.set(key, { agentId: instance.agentId, canAskAgain: isSafeToResend(call), body });
    if (this.#open.size > MAX_OPEN_BODIES) this.close(this.#open.keys().next().value!);
    return result;
  }

  async read(instance: Instance, key: string, signal: AbortSignal): Promise<BodyPart> {
    if (!this.#open.has(key)) {
      const { data, done } = await this.#reopen(instance, key, signal);
      if (data !== "" || done) return { data, done };
    }
    try {
      const part = await this.#open.get(key)!.body.read();
      if (part.done) this.close(key);
      return part;
    } catch (error) {
      this.close(key);
      throw error;
    }
  }

  /** Whether closing the bodies would lose one for good. */
  get hasOnlyCopy(): boolean {
    return [...this.#open.values()].some(({ canAskAgain }) => !canAskAgain);
  }

  /** Notes a result that a replay took from the journal. */
  recall(key: string, call: Call, outcome: Outcome): void {
    if (outcome.error || (call.kind !== "fetch" && call.kind !== "fetch.read")) return;
    const { data, done } = outcome.value as BodyPart;
    const response = call.kind === "fetch" ? key : call.response;
    if (done) this.#recalled.delete(response);
    else if (call.kind === "fetch") this.#recalled.set(key, { call, parts: [data] });
    else this.#recalled.get(response)?.parts.push(data);
  }

  close(key: string): void {
    this.#open.get(key)?.body.close();
    this.#open.delete(key);
    this.#recalled.delete(key);
  }

  /** Closes one agent's bodies, or everyone's. */
  closeFor(agentId: string | undefined): void {
    this.#recalled.clear();
    for (const [key, open] of this.#open) {
      if (agentId === undefined || open.agentId === agentId) this.close(key);
    }
  }

  /** Asks again, and goes on only if the body starts with what the agent has already read. */
  #reopen(instance: Instance, key: string, signal: AbortSignal): Promise<FetchResult> {
    const recalled = this.#recalled.get(key);
    if (!recalled) throw new TypeError("The response's body was closed before it was read.");
    this.#recalled.delete(key);
    const { call, parts } = recalled;
    if (!isSafeToResend(call)) throw interrupted(call, "the turn slept or the server stopped");
    const alreadyRead = Buffer.concat(parts.map((part) => Buffer.from(part, "base64")));
    return this.open(instance, key, call, signal, alreadyRead);
  }
}
