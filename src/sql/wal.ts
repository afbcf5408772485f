/**
 * Reads a database's pages from behind SQLite: its file, and the frames of its write-ahead log.
 * The format is described at https://sqlite.org/fileformat2.html#the_write_ahead_log.
 */
import { readSync } from "node:fs";
import { PAGE_BYTES } from "../protocol/sql.js";
import { Page, pagePosition } from "./page.js";

const HEADER_BYTES = 32;
const HEADER_SALT = 16;
const FRAME_HEADER_BYTES = 24;
const FRAME_BYTES = FRAME_HEADER_BYTES + PAGE_BYTES;
const FRAME_PAGE_COUNT = 4;
const FRAME_SALT = 8;

/** Enough that one read finds the end of most writes. */
const scratch = Buffer.alloc(4 * FRAME_BYTES);

const KEPT_PAGES = 4;

interface FrameHeader {
  page: number;
  /** Zero, except in the last frame of a transaction. */
  pageCount: number;
}

export interface Commit {
  /** The latest frame of each page that was written. */
  frames: Map<number, number>;
  endFrame: number;
  pageCount: number;
}

function framePosition(frame: number): number {
  return HEADER_BYTES + frame * FRAME_BYTES;
}

export class WalReader {
  /** How many frames have been accepted since SQLite last started the log over. */
  length = 0;
  /** Whether the last read met frames that a rollback left behind. */
  hasLeftovers = false;
  readonly #latestFrames = new Map<number, number>();
  /** By their numbers' remainders. The next write is likely to change the same few again. */
  readonly #kept: { number: number; page: Page }[] = [];
  /** SQLite changes the salt whenever it starts over, which tells new frames from old ones. */
  #salt: bigint | undefined;
  #spentSalt: bigint | undefined;

  constructor(
    private readonly database: number,
    private readonly wal: number,
  ) {}

  /** What has been committed since the last `accept`. */
  readCommit(): Commit | undefined {
    const headers = this.#readFrameHeaders();
    const committed = headers.findLastIndex(({ pageCount }) => pageCount > 0) + 1;
    this.hasLeftovers = headers.length > committed;
    if (committed === 0) return undefined;

    const frames = new Map<number, number>();
    for (let index = 0; index < committed; index++) {
      frames.set(headers[index]!.page, this.length + index);
    }
    const { pageCount } = headers[committed - 1]!;
    return { frames, endFrame: this.length + committed, pageCount };
  }

  accept({ frames, endFrame }: Commit): void {
    for (const [number, frame] of frames) this.#latestFrames.set(number, frame);
    this.length = endFrame;
  }

  /** Call it with every page of a commit that is about to be accepted. */
  keep(number: number, page: Page): void {
    const kept = (this.#kept[number % KEPT_PAGES] ??= { number, page: new Page() });
    kept.number = number;
    kept.page.copy(page);
  }

  /** A page as of the last accepted commit. It may be another than `into`, and must not be changed. */
  readPage(number: number, into: Page): Page {
    const kept = this.#kept[number % KEPT_PAGES];
    if (kept?.number === number) return kept.page;
    const frame = this.#latestFrames.get(number);
    if (frame === undefined) return into.read(this.database, pagePosition(number));
    return this.readFrame(frame, into);
  }

  readFrame(frame: number, into: Page): Page {
    return into.read(this.wal, framePosition(frame) + FRAME_HEADER_BYTES);
  }

  /** To be called once SQLite has copied every frame into the database file. */
  restart(): void {
    this.#spentSalt = this.#salt;
    this.#latestFrames.clear();
    this.length = 0;
    this.hasLeftovers = false;
  }

  #readFrameHeaders(): FrameHeader[] {
    const headers: FrameHeader[] = [];
    if (this.length === 0 && !this.#readNewSalt()) return headers;
    for (;;) {
      const position = framePosition(this.length + headers.length);
      const length = readSync(this.wal, scratch, 0, scratch.length, position);
      for (let start = 0; start < scratch.length; start += FRAME_BYTES) {
        if (start + FRAME_BYTES > length) return headers;
        if (scratch.readBigInt64BE(start + FRAME_SALT) !== this.#salt) return headers;
        headers.push({
          page: scratch.readUInt32BE(start),
          pageCount: scratch.readUInt32BE(start + FRAME_PAGE_COUNT),
        });
      }
    }
  }

  #readNewSalt(): boolean {
    if (readSync(this.wal, scratch, 0, HEADER_BYTES, 0) < HEADER_BYTES) return false;
    this.#salt = scratch.readBigInt64BE(HEADER_SALT);
    return this.#salt !== this.#spentSalt;
  }
}
