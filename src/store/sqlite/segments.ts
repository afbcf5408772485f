/** A branch's records: compressed segments on disk, then the unfolded ones in memory. */
import { READ_BYTES, type LogPoint, type Segment } from "../store.js";
import type { Branch } from "./branches.js";
import { compress, decompress } from "./compression.js";
import type { Database } from "./driver.js";
import { unpackLines } from "./packed-lines.js";
import { type UnfoldedSegment, piecesOf } from "./unfolded.js";

/** Neighbours this small together become one segment, since short texts compress badly. */
const MERGE_BYTES = 16 * 1024;

/** A segment whose size is known before its records are paid for. */
interface FoundSegment {
  start: LogPoint;
  size: number;
  pack(): Buffer;
}

export class Segments {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  readFrom(branch: Branch, position: number): Segment[] {
    const first = Math.max(position, branch.firstPosition);
    return this.#read(branch, first, ({ start, records }) => start.position + records.length);
  }

  readBefore(branch: Branch, position: number): Segment[] {
    const last = Math.min(position, branch.head.position) - 1;
    return this.#read(branch, last, ({ start }) => start.position - 1).reverse();
  }

  locate(branch: Branch, sequenceNumber: number): LogPoint | undefined {
    if (sequenceNumber > branch.head.sequence) return undefined;
    const start =
      branch.unfolded?.segments.findLast(({ start }) => start.sequence < sequenceNumber)?.start ??
      this.#database.get<LogPoint>(
        `SELECT position, sequence FROM segments WHERE branch = ? AND sequence < ?
         ORDER BY sequence DESC, position DESC LIMIT 1`,
        branch.ref,
        sequenceNumber,
      );
    return start && { ...start };
  }

  fold({ ref: branchRef, firstPosition }: Branch, segments: UnfoldedSegment[]): void {
    for (const { start, stretches, size } of segments) {
      const pieces = piecesOf(stretches);
      const mayMerge = size < MERGE_BYTES && start.position > firstPosition;
      const previous = mayMerge ? this.#findFolded(branchRef, start.position - 1) : undefined;
      if (previous && previous.size + size <= MERGE_BYTES) {
        this.#write(branchRef, previous.start, [previous.pack(), ...pieces]);
      } else {
        this.#write(branchRef, start, pieces);
      }
    }
  }

  /** Collects the segments that hold record `first`, then each record that `next` names. */
  #read(branch: Branch, first: number, next: (segment: Segment) => number): Segment[] {
    const segments: Segment[] = [];
    let size = 0;
    for (let index = first; index >= branch.firstPosition && index < branch.head.position;) {
      const found = findUnfolded(branch, index) ?? this.#findFolded(branch.ref, index);
      size += found.size;
      if (size > READ_BYTES && segments.length > 0) break;
      const segment = { start: found.start, records: unpackLines(found.pack()) };
      segments.push(segment);
      index = next(segment);
    }
    return segments;
  }

  #findFolded(branchRef: number, index: number): FoundSegment {
    const { position, sequence, size, compressed } = this.#database.get<
      LogPoint & { size: number; compressed: Uint8Array }
    >(
      `SELECT position, sequence, size, compressed FROM segments WHERE branch = ? AND position <= ?
       ORDER BY position DESC LIMIT 1`,
      branchRef,
      index,
    )!;
    return { start: { position, sequence }, size, pack: () => decompress(compressed, size) };
  }

  #write(branchRef: number, start: LogPoint, pieces: Buffer[]): void {
    const pack = Buffer.concat(pieces);
    this.#database.run(
      `INSERT INTO segments (branch, position, sequence, size, compressed) VALUES (?, ?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET size = excluded.size, compressed = excluded.compressed`,
      branchRef,
      start.position,
      start.sequence,
      pack.length,
      compress(pack),
    );
  }
}

function findUnfolded(branch: Branch, index: number): FoundSegment | undefined {
  const segment = branch.unfolded?.segments.findLast(({ start }) => start.position <= index);
  if (!segment) return undefined;
  return {
    start: { ...segment.start },
    size: segment.size,
    pack: () => Buffer.concat(piecesOf(segment.stretches)),
  };
}
