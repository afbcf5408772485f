/**
 * Reads a branch's committed records a page at a time, letting other work run between pages.
 * A fork's log starts with its source's, which it shares and does not copy.
 */
import { setImmediate as otherWork } from "node:timers/promises";
import {
  type BranchRow,
  type LogPoint,
  type Snapshot,
  type Store,
  isEventRecord,
} from "../../store/store.js";
import { HEAVY_CHARS, makeWay } from "../make-way.js";
import { Ledger } from "./ledger.js";

const ORIGIN: LogPoint = { position: 0, sequence: 0 };
const OPEN_END: LogPoint = { position: Infinity, sequence: Infinity };

/** The part of a log that one branch wrote. */
export interface Stretch {
  key: string;
  start: LogPoint;
  end: LogPoint;
}

export interface EventPage {
  /** The sequence number of `events[0]`. */
  first: number;
  events: string[];
}

export class LogReader {
  constructor(
    private readonly store: Store,
    /** Oldest first. The last is the branch's own. */
    readonly stretches: Stretch[],
  ) {}

  /** `known` is all the session's branches, if the caller has them. */
  static async open(store: Store, branch: BranchRow, known?: BranchRow[]): Promise<LogReader> {
    const rows = branch.details.fork ? (known ?? (await store.listBranches(branch.sessionId))) : [];
    const rowsById = new Map(rows.map((row) => [row.id, row]));
    const stretches: Stretch[] = [];
    let end = OPEN_END;
    for (let row: BranchRow | undefined = branch; row;) {
      const fork: BranchRow["details"]["fork"] = row.details.fork;
      const start = fork?.at ?? ORIGIN;
      // A fork of a fork may leave before its source did, and then has nothing of the source's.
      if (start.position < end.position) {
        stretches.unshift({ key: row.key, start, end });
        end = start;
      }
      row = fork && rowsById.get(fork.sourceId);
    }
    return new LogReader(store, stretches);
  }

  get own(): Stretch {
    return this.stretches.at(-1)!;
  }

  /** The records from position `from` up to `to`, oldest first. */
  async *forward(from: number, to: number): AsyncGenerator<string[]> {
    for (let position = from; position < to;) {
      if (position > from) await otherWork();
      const { key, end } = this.stretches.find((stretch) => position < stretch.end.position)!;
      const segments = await this.store.readFrom(key, position);
      const first = segments[0]?.start.position;
      if (first === undefined) return;
      const records = segments.flatMap((segment) => segment.records);
      const page = records.slice(position - first, Math.min(to, end.position) - first);
      position += page.length;
      yield page;
    }
  }

  /** The records before position `to`, newest first. */
  async *backward(to: number): AsyncGenerator<string[]> {
    for (let position = to; position > 0;) {
      if (position < to) await otherWork();
      const { key } = this.stretches.find((stretch) => position <= stretch.end.position)!;
      const segments = await this.store.readBefore(key, position);
      const first = segments[0]?.start.position;
      if (first === undefined) return;
      const page = segments.flatMap((segment) => segment.records).slice(0, position - first);
      position = first;
      yield page.reverse();
    }
  }

  /** The events with sequence numbers from `after + 1` to `last`. */
  async *events(after: number, last: number): AsyncGenerator<EventPage> {
    if (after >= last) return;
    const { key } = this.stretches.find((stretch) => after < stretch.end.sequence)!;
    const start = await this.store.locate(key, after + 1);
    if (!start) return;
    let passed = start.sequence;
    for await (const records of this.forward(start.position, Infinity)) {
      const all = records.filter(isEventRecord);
      const events = all.slice(Math.max(0, after - passed), last - passed);
      if (events.length > 0) yield { first: Math.max(after, passed) + 1, events };
      passed += all.length;
      if (passed >= last) return;
    }
  }

  /** The position just after the event numbered `sequence`, or `end` if that comes first. */
  async positionAfter(sequence: number, end: number): Promise<number> {
    if (sequence === 0) return 0;
    const { key } = this.stretches.find((stretch) => sequence <= stretch.end.sequence)!;
    const start = await this.store.locate(key, sequence);
    if (!start) return end;
    let { position, sequence: passed } = start;
    for await (const records of this.forward(position, end)) {
      for (const record of records) {
        position++;
        if (isEventRecord(record) && ++passed === sequence) return position;
      }
    }
    return end;
  }

  /** The ledger as it stood at `position`. `known` is the latest snapshot, if the caller has it. */
  async ledgerAt(position: number, known?: Snapshot): Promise<LedgerReading> {
    const snapshot = known ?? (await this.#snapshotAt(position));
    const snapshotBytes = snapshot?.body.length ?? 0;
    if (snapshotBytes > HEAVY_CHARS) await makeWay();
    const ledger = new Ledger(snapshot?.body);
    if (snapshotBytes > HEAVY_CHARS) await makeWay();
    const start = snapshot?.at ?? ORIGIN;
    let { sequence } = start;
    let bytesRead = 0;
    for await (const page of this.forward(start.position, position)) {
      for (const line of page) {
        bytesRead += line.length;
        if (isEventRecord(line)) sequence++;
        ledger.applyLine(line);
      }
    }
    return {
      ledger,
      at: { position, sequence },
      bytesRead,
      snapshotBytes,
    };
  }

  async #snapshotAt(position: number): Promise<Snapshot | undefined> {
    for (const { key, start, end } of this.stretches.toReversed()) {
      if (start.position >= position) continue;
      const snapshot = await this.store.readSnapshot(key, Math.min(position, end.position));
      if (snapshot) return snapshot;
    }
    return undefined;
  }
}

export interface LedgerReading {
  ledger: Ledger;
  at: LogPoint;
  /** How much log had to be read on top of the snapshot. */
  bytesRead: number;
  snapshotBytes: number;
}
