/** Turns what SQLite has committed into a change for the log: a diff, or a checkpoint. */
import { createHash, hash } from "node:crypto";
import { EMPTY_CUBBY, PAGE_BYTES, type PageChange, type WirePage } from "../protocol/sql.js";
import { diffPage } from "./diff.js";
import { CacheError } from "./errors.js";
import { Page } from "./page.js";
import { LINEAGE_CHARACTERS, checksumTerm, formatVersion, parseVersion } from "./version.js";
import type { Commit, WalReader } from "./wal.js";

const MAX_CHANGE_MB = 128;
const MIN_DIFF_BYTES_PER_CHECKPOINT = 512 * 1024;
/** Tiny changes all over a large cubby would otherwise add up to a checkpoint too large to send. */
const MAX_DIRTY_PAGES = 8192;

const NEW_PAGE = new Page();
const beforeImage = new Page();
const afterImage = new Page();

/** Where a cubby's file stands, relative to its log. */
export interface Progress {
  version: string;
  pageCount: number;
  /** The pages that diffs have changed since the last checkpoint, and the size of those diffs. */
  dirtyPages: Set<number>;
  diffBytes: number;
}

export function noProgress(): Progress {
  return { version: EMPTY_CUBBY, pageCount: 0, dirtyPages: new Set(), diffBytes: 0 };
}

/** Moves `progress` and `wal` past the latest commit. Gives nothing if no byte has changed. */
export function captureChange(
  wal: WalReader,
  progress: Progress,
  lastInsertRowid: bigint,
  wantsCheckpoint: boolean,
): PageChange | undefined {
  const commit = wal.readCommit();
  if (!commit) return undefined;
  if (commit.frames.size * PAGE_BYTES > MAX_CHANGE_MB * 2 ** 20) {
    throw new CacheError(
      `One call may change at most ${MAX_CHANGE_MB} MB of a cubby, so nothing was changed. ` +
        "Spread the work over several calls.",
    );
  }
  const { diff, checksumChange } = compare(wal, commit, progress);
  wal.accept(commit);
  if (diff?.length === 0) return undefined;

  const { pageCount } = commit;
  const checksum = parseVersion(progress.version).checksum + checksumChange;
  const asCheckpoint = !diff || wantsCheckpoint || haveDiffsPiledUp(progress, diff.length);
  const { digest, ...content } = asCheckpoint ? checkpoint(wal, progress) : keep(diff, progress);
  const lineage = digest.slice(0, LINEAGE_CHARACTERS);
  progress.version = formatVersion({ lineage, checksum, lastInsertRowid });
  progress.pageCount = pageCount;
  return { version: progress.version, pageCount, ...content };
}

/** Marks the changed pages dirty. Gives no diff once too many are. */
function compare(
  wal: WalReader,
  commit: Commit,
  { pageCount, dirtyPages }: Progress,
): { diff?: Buffer; checksumChange: number } {
  const parts: Buffer[] = [];
  let checksumChange = commit.pageCount - pageCount;
  for (const [number, frame] of commit.frames) {
    // An empty cubby counts no pages, so the first page, which SQLite writes straight into a new
    // file, is reported whole by the first write.
    const before = number > pageCount ? NEW_PAGE : wal.readPage(number, beforeImage);
    const after = wal.readFrame(frame, afterImage);
    const part = diffPage(number, before, after);
    checksumChange += checksumTerm(number, after) - checksumTerm(number, before);
    wal.keep(number, after);
    if (!part) continue;
    dirtyPages.add(number);
    if (dirtyPages.size <= MAX_DIRTY_PAGES) parts.push(part);
  }
  if (dirtyPages.size > MAX_DIRTY_PAGES) return { checksumChange };
  return { diff: Buffer.concat(parts), checksumChange };
}

function haveDiffsPiledUp({ dirtyPages, diffBytes }: Progress, addedBytes: number): boolean {
  const allowed = Math.max(MIN_DIFF_BYTES_PER_CHECKPOINT, (dirtyPages.size * PAGE_BYTES) / 2);
  return diffBytes + addedBytes > allowed;
}

function keep(bytes: Buffer, progress: Progress): { diff: string; digest: string } {
  progress.diffBytes += bytes.length;
  const diff = bytes.toString("base64");
  return { diff, digest: hash("sha256", `${progress.version} diff ${diff}`, "base64url") };
}

function checkpoint(wal: WalReader, progress: Progress): { pages: WirePage[]; digest: string } {
  const digest = createHash("sha256").update(`${progress.version} pages`);
  const numbers = [...progress.dirtyPages].sort((a, b) => a - b);
  const pages = numbers.map((number): WirePage => {
    const { bytes } = wal.readPage(number, afterImage);
    digest.update(` ${number} `).update(bytes);
    return [number, bytes.toString("base64")];
  });
  progress.dirtyPages.clear();
  progress.diffBytes = 0;
  return { pages, digest: digest.digest("base64url") };
}
