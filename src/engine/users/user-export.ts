/**
 * A user's data as lines of JSON, made only as fast as they are read. It holds one branch's state
 * and one file or page at a time, and lets other work run between them.
 */
import { setImmediate as otherWork } from "node:timers/promises";
import { describeError } from "../../protocol/errors.js";
import type { UsageRecord } from "../../protocol/usage.js";
import type { BranchRow } from "../../store/store.js";
import { BranchTree } from "../forks/tree.js";
import { LogReader } from "../log/reader.js";
import type { Input, StoredFile } from "../log/records.js";
import { Versions } from "../sandboxes/versions.js";
import type { Services } from "../services.js";
import { toSession } from "../sessions.js";
import { isoTime } from "../time.js";
import { type Query, listTables, readRows } from "./cubby-rows.js";
import { type StoredCubbies, partsOfName } from "./stored-cubbies.js";

const USAGE_PER_PAGE = 500;
const SCORES_PER_PAGE = 100;
/** A multiple of three, so that the pieces join into one base64 text. */
const FILE_PIECE_BYTES = 3 * 2 ** 16;

type Pieces = AsyncGenerator<string>;
type InputRecord = [kind: "input", input: Input];

export class UserExport {
  #omissions = 0;

  constructor(
    private readonly services: Services,
    private readonly cubbies: StoredCubbies,
    private readonly userId: string,
  ) {}

  async *pieces(): Pieces {
    for await (const piece of this.#user()) {
      yield piece;
      await otherWork();
    }
  }

  async *#user(): Pieces {
    const { services, userId } = this;
    const { store, clock } = services;
    yield line({ type: "user", userId, exportedAt: isoTime(clock.now()) });
    for (const id of await store.listUserSessionIds(userId)) yield* this.#session(id);
    for (const name of await store.listUserCubbies(userId)) {
      yield* this.#cubby({}, name, (statement) =>
        this.cubbies.queryOfUser(userId, name, statement),
      );
    }
    yield* this.#usage();
    yield line({ type: "end", omissions: this.#omissions });
  }

  async *#session(sessionId: string): Pieces {
    const { store, config } = this.services;
    const session = await store.getSession(sessionId);
    if (session?.userId !== this.userId) return;
    const layers = await config.readLayers(sessionId);
    const grants = Object.fromEntries(await store.listGrants(sessionId));
    const tree = new BranchTree(await store.listBranches(sessionId));

    yield line({ type: "session", sessionId, session: toSession(session), grants });
    for (const [agentId, { values }] of layers) {
      yield line({ type: "config", sessionId, agentId, config: values });
    }
    const sentFiles = new Set<string>();
    for (const row of tree.rows) yield* this.#branch(tree, row, sentFiles);
  }

  async *#branch(tree: BranchTree, row: BranchRow, sentFiles: Set<string>): Pieces {
    const place = { sessionId: row.sessionId, branchId: row.id };
    yield line({ type: "branch", ...place, branch: tree.describe(row) });

    const reader = await LogReader.open(this.services.store, row, tree.rows);
    const inherited = reader.own.start.sequence;
    for await (const { first, events } of reader.events(inherited, row.head.sequence)) {
      const lines = events.map((event, index) =>
        lineWith({ type: "event", ...place, sequenceNumber: first + index }, "event", event),
      );
      yield lines.join("");
    }
    yield* this.#inputs(place, reader, row.head.position);

    const { ledger } = await reader.ledgerAt(row.head.position);
    for (const [agentId, { version, data }] of ledger.states) {
      yield line({ type: "state", ...place, agentId, version, state: data });
    }
    for (const { at, ...schedule } of ledger.schedules.values()) {
      yield line({ type: "schedule", ...place, schedule: { ...schedule, at: isoTime(at) } });
    }
    for (const file of ledger.files.values()) {
      if (!sentFiles.has(file.id)) yield* this.#file(place, file);
      sentFiles.add(file.id);
    }
    for (const [name, { position }] of ledger.sandboxes) {
      const { versions } = await Versions.read(this.services.store, reader, position);
      yield* this.#sandbox(place, name, versions, sentFiles);
    }
    for (const name of ledger.cubbies.keys()) {
      yield* this.#cubby(place, name, (statement) =>
        this.cubbies.queryOfBranch(row, name, statement),
      );
    }
    yield* this.#scores(place, row.key);
  }

  /** No event holds a custom input's payload, or a text whose turn has not begun. */
  async *#inputs(place: object, reader: LogReader, end: number): Pieces {
    for await (const records of reader.forward(reader.own.start.position, end)) {
      const lines = records
        .filter((record) => record.startsWith('["input",'))
        .map((record) => {
          const { runId, agentId, type, payload, caller, time } = (
            JSON.parse(record) as InputRecord
          )[1];
          const input = { runId, agentId, type, payload, from: caller.kind, time: isoTime(time) };
          return line({ type: "input", ...place, input });
        });
      if (lines.length > 0) yield lines.join("");
    }
  }

  async *#file(place: object, { owner, createdAt, ...file }: StoredFile): Pieces {
    const blob = await this.services.store.readBlob(owner, file.id);
    // It has been deleted since the branch was read.
    if (!blob) return;
    const about = { type: "file", ...place, file: { ...file, createdAt: isoTime(createdAt) } };
    yield* lineWithBytes(about, blob);
  }

  /** Every version, as its changes. A blob is sent once for a session, before its first use. */
  async *#sandbox(place: object, sandbox: string, versions: Versions, sent: Set<string>): Pieces {
    for (const { version, changes } of versions.all()) {
      for (const [, entry] of changes) {
        if (entry?.kind !== "file" || sent.has(entry.hash)) continue;
        const { hash } = entry;
        const blob = await versions.findBlob(sandbox, hash);
        // The branch has been deleted since it was read.
        if (!blob) return;
        sent.add(hash);
        yield* lineWithBytes({ type: "sandboxBlob", ...place, hash }, blob);
      }
      yield line({ type: "sandboxVersion", ...place, sandbox, ...version, changes });
    }
  }

  async *#cubby(place: object, name: string, query: Query): Pieces {
    const cubby = { ...place, ...partsOfName(name) };
    try {
      for (const table of await listTables(query)) {
        const about = { ...cubby, table: table.name };
        try {
          for await (const rows of readRows(query, table)) {
            yield rows.map((row) => lineWith({ type: "row", ...about }, "row", row)).join("");
          }
        } catch (error) {
          yield this.#omission(about, error);
        }
      }
    } catch (error) {
      yield this.#omission(cubby, error);
    }
  }

  async *#scores(place: object, key: string): Pieces {
    for (let offset = 0; ; offset += SCORES_PER_PAGE) {
      const scores = await this.services.store.readBranchScores(key, offset, SCORES_PER_PAGE);
      if (scores.length === 0) return;
      yield scores.map((score) => line({ type: "score", ...place, score })).join("");
    }
  }

  async *#usage(): Pieces {
    for (let after: UsageRecord | undefined; ;) {
      const records = await this.services.store.readUserUsage(this.userId, after, USAGE_PER_PAGE);
      if (records.length === 0) return;
      yield records.map((usage) => line({ type: "usage", usage })).join("");
      after = records.at(-1);
    }
  }

  /** One table that cannot be read must not keep the user from the rest of their data. */
  #omission(about: object, error: unknown): string {
    this.#omissions++;
    return line({ type: "omission", ...about, reason: describeError(error).message });
  }
}

function line(record: object): string {
  return `${JSON.stringify(record)}\n`;
}

function* lineWithBytes(record: object, blob: Uint8Array): Generator<string> {
  const bytes = Buffer.from(blob.buffer, blob.byteOffset, blob.length);
  yield `${opened(record, "base64")}"`;
  for (let start = 0; start < bytes.length; start += FILE_PIECE_BYTES) {
    yield bytes.toString("base64", start, start + FILE_PIECE_BYTES);
  }
  yield '"}\n';
}

/** Adds a member that is JSON already. */
function lineWith(record: object, name: string, json: string): string {
  return `${opened(record, name)}${json}}\n`;
}

/** The record's JSON, up to the value of one more member. */
function opened(record: object, name: string): string {
  return `${JSON.stringify(record).slice(0, -1)},"${name}":`;
}
