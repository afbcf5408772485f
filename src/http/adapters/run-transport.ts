/**
 * Narrows a branch's live stream to one run, in another protocol.
 *
 * Neither protocol can answer in mid-stream, so the stream ends when the run only waits for
 * answers. That point follows from the log alone, so the request that brings the answers needs no
 * cursor: it reads the run again, in silence up to the same point.
 */
import type { Question } from "../../engine/log/records.js";
import { type ProtocolEvent, requestIdOf } from "../../protocol/events.js";
import type { Transport } from "../live-stream.js";
import { Narrator } from "./narrator.js";
import type { Asked, View } from "./view.js";

const CUT_OFF = "The stream ended before the turn did. The turn may go on: resume the chat.";

export interface Following {
  agentId: string;
  runId: string;
  /** The questions that this request has answered, oldest first. */
  answered: Question[];
  linkTo: (contentId: string) => string;
}

export class RunTransport implements Transport {
  readonly #narrator: Narrator;
  #runId: string;
  #isRunning = false;
  #hasBegun = false;
  #hasEnded = false;
  #head = 0;
  #sequenceNumber = 0;
  #frames: object[] = [];

  readonly #openIds = new Set<string>();
  /** A client tool's call is not in the log: it comes as a notice, if this client is to run it. */
  readonly #asked = new Map<string, Asked>();
  /** What has happened since the run began to wait. It belongs to the next stream. */
  #held: ProtocolEvent[] = [];

  constructor(
    private readonly sse: Transport,
    private readonly view: View,
    private readonly following: Following,
  ) {
    this.#narrator = new Narrator(view, following.linkTo);
    this.#runId = following.runId;
  }

  get bufferedBytes(): number {
    return this.sse.bufferedBytes;
  }

  open(head: number): void {
    this.#head = head;
    this.sse.open(head);
    if (this.following.answered.length === 0) this.#begin();
    this.#flush();
  }

  send(frames: string[]): void {
    for (const frame of frames) {
      if (!this.#hasEnded) this.#receive(JSON.parse(frame) as ProtocolEvent);
    }
    if (this.#isWaiting && this.#sequenceNumber >= this.#head) this.#pause();
    this.#flush();
  }

  heartbeat(): void {
    this.sse.heartbeat();
  }

  drained(): Promise<void> {
    return this.sse.drained();
  }

  /** A stream that just stopped would pass for a whole reply. */
  end(): void {
    this.#end(() => this.view.fail(CUT_OFF, "StreamInterrupted"));
  }

  destroy(): void {
    this.sse.destroy();
  }

  /** Tools that run on the server are waited for, since clients answer only a finished step. */
  get #isWaiting(): boolean {
    return this.#openIds.size >= Math.max(1, this.#narrator.openCalls.size);
  }

  #receive(event: ProtocolEvent): void {
    if (isAsked(event)) this.#asked.set(requestIdOf(event), event);
    if (event.sequenceNumber === undefined) return;
    this.#sequenceNumber = event.sequenceNumber;
    this.#held.push(event);
    if (this.#isWaiting && openedBy(event) === undefined && closedBy(event) === undefined) return;
    for (const next of this.#held.splice(0)) this.#follow(next);
  }

  #follow(event: ProtocolEvent): void {
    const { view, following } = this;
    switch (event.type) {
      case "BRANCH_RUN_STARTED":
        this.#isRunning ||= event.runtimeRunId === this.#runId;
        return;
      case "INPUT_JOINED":
        if (event.runtimeRunId === this.#runId) this.#runId = event.joinedRunId;
        this.#isRunning ||= event.joinedRunId === this.#runId;
        return;
      case "BRANCH_RUN_COMPLETED": {
        const { runtimeRunId, errorType, errorMessage = "", cancelled } = event;
        if (runtimeRunId !== this.#runId) return;
        return this.#end(() =>
          errorType === undefined ? view.finish(cancelled) : view.fail(errorMessage, errorType),
        );
      }
      case "STATE_DELTA":
        if (event.agentId !== following.agentId) return;
        return this.#add(view.patchState?.(event.patch, event.sequenceNumber!) ?? []);
      default:
        if (!this.#isRunning) return;
        this.#add(this.#narrator.tell(event));
        this.#followQuestions(event);
    }
  }

  #followQuestions(event: ProtocolEvent): void {
    const opened = openedBy(event);
    const closed = closedBy(event);
    if (opened !== undefined) this.#openIds.add(opened);
    if (closed !== undefined) this.#openIds.delete(closed);
    if (this.#hasBegun || event.sequenceNumber! < this.following.answered.at(-1)!.sequenceNumber)
      return;
    if (this.#isWaiting || closed !== undefined) this.#begin();
  }

  #begin(): void {
    this.#narrator.endBlocks();
    this.#hasBegun = true;
    this.#add(this.view.begin());
  }

  #pause(): void {
    // One that was answered with a Stop stays open for a moment.
    if (this.following.answered.some(({ id }) => this.#openIds.has(id))) return;
    const asked = [...this.#openIds].map((id) => this.#asked.get(id));
    if (asked.every((each) => each !== undefined)) this.#end(() => this.view.pause(asked));
  }

  #end(lastFrames: () => object[]): void {
    if (this.#hasEnded) return;
    if (!this.#hasBegun) this.#begin();
    this.#add([...this.#narrator.endBlocks(), ...lastFrames()]);
    this.#flush();
    this.#hasEnded = true;
    if (this.view.terminator) this.sse.send([this.view.terminator]);
    this.sse.end();
  }

  #add(frames: object[]): void {
    if (this.#hasBegun && !this.#hasEnded) this.#frames.push(...frames);
  }

  #flush(): void {
    if (this.#frames.length === 0) return;
    this.sse.send(this.#frames.splice(0).map((frame) => JSON.stringify(frame)));
  }
}

function isAsked(event: ProtocolEvent): event is Asked {
  return /^(PERMISSION|CLARIFICATION|CONTINUATION|CLIENT_TOOL_INVOKE)_REQUEST$/.test(event.type);
}

function openedBy(event: ProtocolEvent): string | undefined {
  if (isAsked(event)) return requestIdOf(event);
  if (event.type !== "AGENT_REQUEST_STARTED") return undefined;
  return event.requestEventType === "CLIENT_TOOL_INVOKE_REQUEST" ? event.requestId : undefined;
}

function closedBy(event: ProtocolEvent): string | undefined {
  switch (event.type) {
    case "AGENT_REQUEST_RESOLVED":
    case "AGENT_REQUEST_EXPIRED":
    case "AGENT_REQUEST_CANCELLED":
      return event.requestId;
    default:
      return undefined;
  }
}
