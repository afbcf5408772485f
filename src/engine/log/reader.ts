/** Reads committed records a page at a time, letting other work run between pages. */
import { setImmediate as otherWork } from "node:timers/promises";
import { type Snapshot, type Store, isEventRecord } from "../../store/store.js";
import { Ledger } from "./ledger.js";
import type { LogRecord } from "./records.js";

/** The records from position `from` up to `to`, oldest first. */
export async function* recordsForward(
  store: Store,
  key: string,
  from: number,
  to: number,
): AsyncGenerator<string[]> {
  for (let position = from; position < to;) {
    if (position > from) await otherWork();
    const segments = await store.readFrom(key, position);
    const first = segments[0]?.start.position;
    if (first === undefined) return;
    const page = segments.flatMap(({ records }) => records).slice(position - first, to - first);
    position += page.length;
    yield page;
  }
}

/** The records before position `to`, newest first. */
export async function* recordsBackward(
  store: Store,
  key: string,
  to: number,
): AsyncGenerator<string[]> {
  for (let position = to; position > 0;) {
    if (position < to) await otherWork();
    const segments = await store.readBefore(key, position);
    const first = segments[0]?.start.position;
    if (first === undefined) return;
    const page = segments.flatMap(({ records }) => records).slice(0, position - first);
    position = first;
    yield page.reverse();
  }
}

export interface EventPage {
  /** The sequence number of `events[0]`. */
  first: number;
  events: string[];
}

/** The events with sequence numbers from `after + 1` to `last`. */
export async function* eventPages(
  store: Store,
  key: string,
  after: number,
  last: number,
): AsyncGenerator<EventPage> {
  const start = after < last ? await store.locate(key, after + 1) : undefined;
  if (!start) return;
  let passed = start.sequence;
  for await (const records of recordsForward(store, key, start.position, Infinity)) {
    const all = records.filter(isEventRecord);
    const events = all.slice(Math.max(0, after - passed), last - passed);
    if (events.length > 0) yield { first: Math.max(after, passed) + 1, events };
    passed += all.length;
    if (passed >= last) return;
  }
}

/** The ledger as it stood at `position`, and how much log had to be read on top of the snapshot. */
export async function readLedger(
  store: Store,
  key: string,
  snapshot: Snapshot | undefined,
  position: number,
): Promise<{ ledger: Ledger; bytesRead: number }> {
  const ledger = new Ledger(snapshot?.body);
  let bytesRead = 0;
  for await (const page of recordsForward(store, key, snapshot?.at.position ?? 0, position)) {
    for (const line of page) {
      bytesRead += line.length;
      ledger.apply(JSON.parse(line) as LogRecord);
    }
  }
  return { ledger, bytesRead };
}
