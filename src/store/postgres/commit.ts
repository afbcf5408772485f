/**
 * A group commit is one statement. It updates the rows of the branches whose claims and heads still
 * hold, as `accepted`, and each other part of an append is stored only for those.
 */
import { pointAfter } from "../appends.js";
import { isBulky } from "../bulk.js";
import { quote } from "../names.js";
import type { Append } from "../store.js";
import { inSteps } from "../stored-page.js";
import { appendParts } from "./append-parts.js";
import type { HeldClaim } from "./claims.js";
import type { Database, Query } from "./database.js";
import { given, joinSql, sql, type RowOf } from "./sql.js";

export interface ClaimedAppend {
  claim: HeldClaim;
  append: Append;
}

const HEAD = {
  ref: "int8",
  epoch: "int8",
  writer: "text",
  from_position: "int8",
  from_sequence: "int8",
  position: "int8",
  sequence: "int8",
  last_activity: "float8",
  message_count: "int8",
  wake_at: "float8",
  pinned_bundle: "text",
  keep: "int8",
  line_count: "int8",
  lines: "bytea",
} as const;

const JOURNALS = sql`
  cut AS (
    DELETE FROM journals USING accepted
    WHERE keep IS NOT NULL AND branch = ANY(ARRAY[ref])
      AND start >= journal_start + least(line_count, 1)),
  continued AS (
    INSERT INTO journals (branch, start, lines)
    SELECT ref, journal_start, lines FROM accepted WHERE line_count > 0
    ON CONFLICT (branch, start) DO UPDATE SET lines = excluded.lines)`;

const ACTIVITY = sql`
  active AS (
    UPDATE sessions SET last_activity = latest.time
    FROM (SELECT session, max(last_activity) AS time FROM accepted GROUP BY session ORDER BY session)
      AS latest
    WHERE ref = ANY(ARRAY[latest.session]) AND last_activity < latest.time)`;

/** Resolves with the appends that were stored. */
export async function commit(
  database: Database,
  appends: ClaimedAppend[],
): Promise<ClaimedAppend[]> {
  const rounds = inRounds(appends);
  if (rounds.length === 0) return [];
  if (appends.length === 1 && hasManyPages(appends[0]!.append)) {
    const isStored = await database.slowAttempt((query) => writeInSteps(query, appends[0]!));
    return isStored ? appends : [];
  }
  if (rounds.length === 1) {
    // Bulky commits run beside the others, and must leave them their connections.
    const hasBulk = appends.some(({ append }) => isBulky(append));
    return write(hasBulk ? database.slowQuery : database.commitQuery, rounds[0]!);
  }
  return database.transaction(async (query) => {
    const stored: ClaimedAppend[][] = [];
    for (const round of rounds) stored.push(await write(query, round));
    return stored.flat();
  });
}

/** Only a bulky append may wait for a slow connection, since no other commit waits for it. */
function hasManyPages(append: Append): boolean {
  return append.checkpoints !== undefined && isBulky(append);
}

/**
 * Encoding all the pages at once would hold up this thread. They go first, so that the rows which
 * other commits need are locked only at the end.
 */
async function writeInSteps(query: Query, { claim, append }: ClaimedAppend): Promise<boolean> {
  const { checkpoints = [], ...rest } = append;
  const { key, epoch, start, summary } = append;
  for (const checkpoint of checkpoints) {
    for (const pages of inSteps(checkpoint.pages)) {
      const step = {
        key,
        epoch,
        start,
        summary,
        records: [],
        checkpoints: [{ ...checkpoint, pages }],
      };
      await query(sql`
        WITH accepted AS (SELECT ref FROM branches WHERE ref = ${claim.ref} FOR KEY SHARE),
        ${joinSql(await appendParts([{ claim, append: step }]), ",")} SELECT`);
    }
  }
  return (await write(query, [{ claim, append: rest }])).length > 0;
}

/** A statement can update a row only once, so a branch's second append goes in a second one. */
function inRounds(appends: ClaimedAppend[]): ClaimedAppend[][] {
  const rounds: ClaimedAppend[][] = [];
  let round = 0;
  let previous: number | undefined;
  for (const claimed of appends.toSorted((a, b) => a.claim.ref - b.claim.ref)) {
    round = claimed.claim.ref === previous ? round + 1 : 0;
    previous = claimed.claim.ref;
    (rounds[round] ??= []).push(claimed);
  }
  return rounds;
}

async function write(query: Query, appends: ClaimedAppend[]): Promise<ClaimedAppend[]> {
  const hasJournals = appends.some(({ append }) => append.journal);
  const parts = [ACTIVITY, ...(hasJournals ? [JOURNALS] : []), ...(await appendParts(appends))];
  const [result] = await query<{ stored: number[] | null }>(sql`
    WITH accepted AS (
      UPDATE branches SET position = given.position, sequence = given.sequence,
        last_activity = given.last_activity, message_count = given.message_count,
        wake_at = given.wake_at, pinned_bundle = given.pinned_bundle,
        journal_length = least(journal_length, keep) + line_count
      FROM ${given(HEAD, appends.map(toHead))}
      WHERE branches.ref = ANY(ARRAY[given.ref])
        AND (branches.epoch = given.epoch AND branches.writer = given.writer
          AND branches.position = from_position AND branches.sequence = from_sequence
          AND given.writer IN (SELECT id FROM nodes)) IS TRUE
      RETURNING n, branches.ref, session, given.last_activity, keep, line_count, lines,
        journal_length - line_count AS journal_start),
    ${joinSql(parts, ",")}
    SELECT json_agg(n) AS stored FROM accepted`);
  return (result!.stored ?? []).map((n) => appends[n - 1]!);
}

function toHead({ claim, append }: ClaimedAppend): RowOf<typeof HEAD> {
  const { start, records, summary, journal } = append;
  const { position, sequence } = pointAfter(start, records);
  return {
    ref: claim.ref,
    epoch: claim.epoch,
    writer: claim.writer,
    from_position: start.position,
    from_sequence: start.sequence,
    position,
    sequence,
    last_activity: summary.lastActivity,
    message_count: summary.messageCount,
    wake_at: summary.wakeAt,
    pinned_bundle: summary.pinnedBundle === null ? null : quote(summary.pinnedBundle),
    keep: journal?.keep ?? null,
    line_count: journal?.lines.length ?? 0,
    lines: journal?.lines.join("\n") ?? null,
  };
}
