/**
 * Merges and compresses the segments that commits leave, in the background. Nothing depends on it:
 * what a failure or a crash leaves loose is packed when that branch is next written.
 */
import { promisify } from "node:util";
import { deflateRaw } from "node:zlib";
import type { Query } from "./database.js";
import { SEGMENT_COLUMNS, textOf, type StoredSegment } from "./segments.js";
import { WITHOUT_SYNC, byGivenRow, given, sql, type RowOf } from "./sql.js";

/** A branch is packed once it has this many loose segments, or its claim ends. */
const LOOSE_SEGMENTS = 64;
/** A packed segment takes in its neighbours until it is this large. */
const PACKED_BYTES = 64 * 1024;
/** One this small is packed again with what follows, since short texts compress badly. */
const REPACK_BYTES = 16 * 1024;
const BRANCHES_PER_STEP = 32;
const DELAY_MS = 100;
const DEFLATE_LEVEL = 3;

const PACKED = {
  branch: "int8",
  position: "int8",
  records: "int8",
  events: "int8",
  size: "int8",
  body: "bytea",
} as const;

const deflate = promisify(deflateRaw);

export class Packer {
  /** How many segments this node has added to each branch since it was last due. */
  readonly #loose = new Map<number, number>();
  readonly #due = new Set<number>();
  #timer: NodeJS.Timeout | undefined;
  #working: Promise<void> | undefined;
  #isClosed = false;

  constructor(private readonly query: Query) {}

  noteSegment(branch: number): void {
    const count = (this.#loose.get(branch) ?? 0) + 1;
    this.#loose.set(branch, count);
    if (count >= LOOSE_SEGMENTS) this.packSoon(branch);
  }

  packSoon(branch: number): void {
    if (!this.#loose.delete(branch) || this.#isClosed) return;
    this.#due.add(branch);
    this.#timer ??= setTimeout(() => void this.drain(), DELAY_MS).unref();
  }

  /** Resolves once the branches that are due have been packed. */
  async drain(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#working ??= this.#work().finally(() => (this.#working = undefined));
    await this.#working;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    await this.#working;
  }

  async #work(): Promise<void> {
    while (this.#due.size > 0 && !this.#isClosed) {
      const branches: number[] = [];
      for (const branch of this.#due) {
        this.#due.delete(branch);
        if (branches.push(branch) === BRANCHES_PER_STEP) break;
      }
      const unfinished = await packStep(this.query, branches).catch(() => []);
      for (const branch of unfinished) this.#due.add(branch);
    }
  }
}

/** Packs one segment for each branch. Resolves with those that may have more. */
async function packStep(query: Query, branches: number[]): Promise<number[]> {
  const runs = byGivenRow(branches.length, await readRuns(query, branches));
  const packing = runs.flatMap((run, index) =>
    run.some((segment) => !segment.is_packed) ? pack(branches[index]!, run) : [],
  );
  const packed = await Promise.all(packing);
  if (packed.length === 0) return [];
  const replaced = await replace(query, packed);
  return replaced.filter(({ size }) => size >= PACKED_BYTES).map(({ branch }) => branch);
}

function readRuns(query: Query, branches: number[]): Promise<StoredSegment[]> {
  const wanted = branches.map((ref) => ({ ref }));
  return query(sql`
    SELECT n, run.* FROM ${given({ ref: "int8" }, wanted)}, LATERAL (
      WITH RECURSIVE walk AS (
        (SELECT ${SEGMENT_COLUMNS}, size AS total FROM segments
         WHERE branch = given.ref AND position >= coalesce((
           SELECT CASE WHEN size < ${REPACK_BYTES} THEN position ELSE position + records END
           FROM segments WHERE branch = given.ref AND is_packed
           ORDER BY sequence DESC, segments.position DESC LIMIT 1), 0)
         ORDER BY position LIMIT 1)
        UNION ALL
        SELECT step.*, total + step.size FROM walk, LATERAL (
          SELECT ${SEGMENT_COLUMNS} FROM segments
          WHERE branch = given.ref AND position = walk.position + walk.records LIMIT 1) AS step
        WHERE total < ${PACKED_BYTES})
      SELECT ${SEGMENT_COLUMNS} FROM walk) AS run`);
}

async function pack(branch: number, run: StoredSegment[]): Promise<RowOf<typeof PACKED>> {
  run.sort((a, b) => a.position - b.position);
  const total = (field: "records" | "events" | "size"): number =>
    run.reduce((sum, segment) => sum + segment[field], 0);
  const lineFeed = Buffer.from("\n");
  const text = Buffer.concat(run.flatMap((segment) => [lineFeed, textOf(segment)]).slice(1));
  return {
    branch,
    position: run[0]!.position,
    records: total("records"),
    events: total("events"),
    size: total("size"),
    body: await deflate(text, { level: DEFLATE_LEVEL }),
  };
}

/**
 * A run is replaced only if the rows that it could lock still cover it exactly. So it waits for
 * nobody, and neither a delete nor another node's packing can be undone by it.
 */
function replace(
  query: Query,
  packed: RowOf<typeof PACKED>[],
): Promise<{ branch: number; size: number }[]> {
  return query(sql`
    WITH whole AS (
      SELECT * FROM ${given(PACKED, packed)}
      WHERE ${WITHOUT_SYNC} AND records = (
        SELECT sum(records) FROM (
          SELECT records FROM segments
          WHERE branch = given.branch AND position >= given.position
            AND position < given.position + given.records
            AND position + records <= given.position + given.records
          FOR UPDATE SKIP LOCKED) AS locked)),
    merged AS (
      DELETE FROM segments USING whole
      WHERE segments.branch = ANY(ARRAY[whole.branch])
        AND segments.position > whole.position AND segments.position < whole.position + whole.records)
    UPDATE segments SET records = whole.records, events = whole.events, size = whole.size,
      is_packed = true, body = whole.body
    FROM whole
    WHERE segments.branch = ANY(ARRAY[whole.branch]) AND segments.position = ANY(ARRAY[whole.position])
    RETURNING segments.branch, segments.size`);
}
