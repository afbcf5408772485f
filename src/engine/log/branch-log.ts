/**
 * The writing end of one branch's log. Records count in the ledger at once, and are shown to nobody
 * until their commit. Any change is committed within a few milliseconds; `flush` asks for it now.
 */
import type { Append, Claim, LogPoint } from "../../store/store.js";
import { Refusal } from "../refusal.js";
import type { Services } from "../services.js";
import { Batch, type DeltaType } from "./batch.js";
import type { Committable } from "./committer.js";
import type { Journal, ScopeJournal } from "./journal.js";
import type { Ledger } from "./ledger.js";
import type { EventPage, LedgerReading, LogReader } from "./reader.js";
import type { LogRecord } from "./records.js";
import { StoredJournal } from "./stored-journal.js";

/** Waking reads at most about this much log, or a few times the snapshot if that is more. */
const SNAPSHOT_EVERY_BYTES = 64 * 1024;
const LOG_PER_SNAPSHOT = 4;

export interface LogListener {
  onCommitted(page: EventPage): void;
  /** A commit failed, so the ledger is ahead of the store. The log takes no more records. */
  onBroken(error: unknown): void;
}

export class BranchLog implements Committable {
  readonly key: string;
  readonly epoch: number;
  readonly ledger: Ledger;
  /** The end of the log, including what is not yet committed. */
  readonly head: LogPoint;
  durable: LogPoint;
  /** The server run that made the last commit. */
  durableGeneration: string | undefined;
  lastActivity: number;
  /** The open turn's journal. */
  journal: Journal | undefined;

  #gathering: Batch | undefined;
  #committing: { batch: Batch; end: LogPoint } | undefined;
  readonly #storedJournal: StoredJournal;
  #bytesSinceSnapshot: number;
  #snapshotBytes: number;
  #isOurGeneration: boolean;
  #failure: Refusal | undefined;

  constructor(
    private readonly services: Services,
    claim: Claim,
    readonly reader: LogReader,
    { ledger, bytesRead, snapshotBytes }: LedgerReading,
    private readonly listener: LogListener,
  ) {
    this.key = claim.branch.key;
    this.durable = claim.branch.head;
    this.head = { ...claim.branch.head };
    this.lastActivity = claim.branch.lastActivity;
    this.epoch = claim.epoch;
    this.#storedJournal = new StoredJournal(claim.journal.length > 0);
    this.ledger = ledger;
    this.#bytesSinceSnapshot = bytesRead;
    this.#snapshotBytes = snapshotBytes;
    this.durableGeneration = ledger.generations.at(-1)?.[0];
    this.#isOurGeneration = this.durableGeneration === services.generation;
  }

  get isClean(): boolean {
    return !this.#gathering && !this.#committing;
  }

  /** The next commit's batch. Asking for it is what gets it committed. */
  get batch(): Batch {
    if (this.#gathering) return this.#gathering;
    const batch = (this.#gathering = new Batch({ ...this.head }));
    if (!this.#failure) this.services.committer.eventually(this);
    if (!this.#isOurGeneration) {
      this.#isOurGeneration = true;
      this.append(["generation", this.services.generation, this.head.sequence]);
    }
    return batch;
  }

  requireOpen(): void {
    if (this.#failure) throw this.#failure;
  }

  /** Asks for a commit, because the journal has changed. */
  touch(): void {
    void this.batch;
  }

  /** If it throws, nothing was added to the log. */
  append(record: LogRecord): void {
    const { batch } = this;
    const line = JSON.stringify(record);
    const isEvent = !Array.isArray(record);
    this.ledger.apply(record);
    batch.addLine(line, isEvent);
    this.#advance(line.length, isEvent);
  }

  /** Adds a delta and has it committed. It is merged with the one before it if they go into the same commit. */
  appendText(type: DeltaType, messageId: string, text: string): void {
    const { batch } = this;
    const delta = { type, messageId, text };
    const message = this.ledger.openMessages.get(messageId);
    if (!message?.text && !message?.reasoning[0]) this.flush();
    else if (!this.#failure) this.services.committer.paced(this);
    this.ledger.apply(delta as LogRecord);
    if (batch.delta?.messageId === messageId && batch.delta.type === type) {
      batch.delta.text += text;
      this.#bytesSinceSnapshot += text.length;
      return;
    }
    batch.sealDelta();
    batch.delta = delta;
    this.#advance(text.length + messageId.length, true);
  }

  mark(name: string, value: string): void {
    (this.batch.extras.marks ??= []).push([name, value]);
  }

  async findMark(name: string): Promise<string | undefined> {
    const pending = this.#gathering?.findMark(name) ?? this.#committing?.batch.findMark(name);
    return pending ?? this.services.store.findMark(this.key, name);
  }

  /** The instance that this start belongs to is gone. */
  forgetStart(part: ScopeJournal | undefined): void {
    if (this.#storedJournal.forget(part)) this.touch();
  }

  /** Call it as a turn ends. */
  snapshotIfDue(): void {
    if (
      this.#bytesSinceSnapshot <
      Math.max(SNAPSHOT_EVERY_BYTES, LOG_PER_SNAPSHOT * this.#snapshotBytes)
    )
      return;
    const body = this.ledger.snapshot();
    this.batch.extras.snapshot = { at: { ...this.head }, body };
    this.#snapshotBytes = body.length;
    this.#bytesSinceSnapshot = 0;
  }

  flush(): void {
    if (this.#gathering && !this.#failure) this.services.committer.soon(this);
  }

  /** Resolves once everything so far is on disk, without hurrying the commit. */
  stored(): Promise<void> {
    if (this.#failure) return Promise.reject(this.#failure);
    return (this.#gathering ?? this.#committing?.batch)?.stored ?? Promise.resolve();
  }

  flushed(): Promise<void> {
    this.flush();
    return this.stored();
  }

  /** Gives up the claim. Anything not yet committed is lost, and its waiters are told. */
  close(why: Refusal): void {
    if (this.#failure) return;
    this.#failure = why;
    this.#committing?.batch.reject(why);
    this.#gathering?.reject(why);
    this.#committing = this.#gathering = undefined;
    this.services.store.release(this.key, this.epoch);
  }

  takeAppend(): Append | undefined {
    const batch = this.#gathering;
    if (!batch || this.#failure) return undefined;
    this.#gathering = undefined;
    batch.sealDelta();

    const { ledger } = this;
    const deadline = ledger.hasWorkInHand ? 0 : ledger.nextDeadline;
    const wakeAt = deadline === Infinity ? null : deadline;
    this.#committing = { batch, end: { ...this.head } };
    return {
      key: this.key,
      epoch: this.epoch,
      start: batch.start,
      records: batch.records,
      summary: {
        lastActivity: this.lastActivity,
        messageCount: ledger.messageCount,
        wakeAt,
        pinnedBundle: ledger.turn?.bundle ?? null,
      },
      journal: this.#storedJournal.changeFor(this.journal),
      ...batch.extras,
    };
  }

  committed(): void {
    if (!this.#committing) return;
    const { batch, end } = this.#committing;
    this.#committing = undefined;
    this.durable = end;
    this.durableGeneration = this.services.generation;
    this.listener.onCommitted({ first: batch.start.sequence + 1, events: batch.events });
    batch.resolve();
  }

  failed(cause: unknown): void {
    if (this.#failure) return;
    const message = "The server could not save this. Send it again; a repeated inputId is safe.";
    this.close(new Refusal("Unavailable", message, { cause }));
    this.listener.onBroken(cause);
  }

  #advance(bytes: number, isEvent: boolean): void {
    this.head.position++;
    if (isEvent) this.head.sequence++;
    this.#bytesSinceSnapshot += bytes;
  }
}
