/**
 * The right to write a branch. Its row is the authority; what is kept here only spares a commit
 * from looking the branch up. Neither a claim nor a release waits for a sync: a crash that loses
 * one also empties `nodes`, which ends every claim.
 */
import { unquote } from "../names.js";
import { StoreUnavailableError, type Claim } from "../store.js";
import { Batcher } from "./batcher.js";
import {
  BRANCH_COLUMNS,
  givenBranchNames,
  toBranchRow,
  type BranchName,
  type StoredBranch,
} from "./branches.js";
import type { Query } from "./database.js";
import { WITHOUT_SYNC, byGivenRow, given, sql } from "./sql.js";

export interface HeldClaim {
  ref: number;
  epoch: number;
  /** This node's id when it made the claim. */
  writer: string;
}

interface RaisedEpoch {
  n: number;
  ref: number;
  key: string;
  epoch: number;
}

interface BranchState extends StoredBranch {
  n: number;
  snapshot_position: number | null;
  snapshot_sequence: number;
  snapshot: Buffer | null;
  journal_starts: string[] | null;
  journal_runs: Buffer[] | null;
}

const NO_EPOCH = 0;
const RELEASE_RETRY_MS = 1000;
/** Each comes with its snapshot, which may be large. */
const CLAIMS_PER_STATEMENT = 100;

export class Claims {
  readonly #held = new Map<string, HeldClaim>();
  readonly #releasing = new Map<string, Promise<void>>();
  readonly #claims = new Batcher((names: BranchName[]) => this.#claim(names), CLAIMS_PER_STATEMENT);
  readonly #releases = new Batcher((claims: HeldClaim[]) => this.#release(claims));
  #isClosed = false;

  constructor(
    private readonly query: Query,
    private readonly node: () => string,
  ) {}

  claim(name: BranchName): Promise<Claim | undefined> {
    return this.#claims.call(name);
  }

  /** The claim, unless this node knows that it has ended. */
  held(key: string, epoch: number): HeldClaim | undefined {
    const claim = this.#held.get(key);
    return claim?.epoch === epoch ? claim : undefined;
  }

  /** Returns the claim that it ends. */
  release(key: string, epoch: number): HeldClaim | undefined {
    const claim = this.held(key, epoch);
    if (!claim) return undefined;
    this.#held.delete(key);
    const sent = this.#sendRelease(claim).then(() => {
      if (this.#releasing.get(key) === sent) this.#releasing.delete(key);
    });
    this.#releasing.set(key, sent);
    return claim;
  }

  /** Resolves once the database has been told of this node's last release of the branch. */
  async released(key: string): Promise<void> {
    await this.#releasing.get(key);
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#releases.settled();
  }

  /** Until it gets through, other nodes leave the branch's waking to this one. */
  async #sendRelease(claim: HeldClaim): Promise<void> {
    if (this.#isClosed) return;
    await this.#releases.call(claim).catch(() => {
      setTimeout(() => void this.#sendRelease(claim), RELEASE_RETRY_MS).unref();
    });
  }

  async #release(claims: HeldClaim[]): Promise<void[]> {
    const inOrder = claims.toSorted((a, b) => a.ref - b.ref);
    await this.query(sql`
      UPDATE branches SET writer = NULL FROM ${given({ ref: "int8", epoch: "int8" }, inOrder)}
      WHERE branches.ref = ANY(ARRAY[given.ref]) AND branches.epoch = ANY(ARRAY[given.epoch])
        AND ${WITHOUT_SYNC}`);
    return [];
  }

  async #claim(names: BranchName[]): Promise<(Claim | undefined)[]> {
    const writer = this.node();
    const raised = await this.#raiseEpochs(names, writer);
    const claims = new Map<string, Claim>();
    try {
      const states = byGivenRow(raised.length, await this.#readStates(raised));
      raised.forEach(({ n, ref, key, epoch }, index) => {
        const [state] = states[index]!;
        if (!state) return;
        this.#held.set(unquote(key), { ref, epoch, writer });
        claims.set(JSON.stringify(names[n - 1]), toClaim(state, epoch));
      });
    } catch (error) {
      for (const { ref, epoch } of raised) void this.#sendRelease({ ref, epoch, writer });
      throw error;
    }
    // Of several calls for one branch, the last has replaced the others.
    const holders = new Set(raised.map(({ n }) => n - 1));
    return names.map((name, index) => {
      const claim = claims.get(JSON.stringify(name));
      return claim && !holders.has(index) ? { ...claim, epoch: NO_EPOCH } : claim;
    });
  }

  /** A node that has been removed takes nothing from the branch's present writer. */
  async #raiseEpochs(names: BranchName[], writer: string): Promise<RaisedEpoch[]> {
    const ownRow = sql`SELECT FROM nodes WHERE id = ${writer}`;
    // The clock keeps an epoch that a crash has lost from being given out again.
    const raised = await this.query<RaisedEpoch>(sql`
      WITH wanted AS (
        SELECT max(n) AS n, (
          SELECT ref FROM branches WHERE session_id = given.session_id AND id = given.id) AS ref
        FROM ${givenBranchNames(names)} GROUP BY session_id, id ORDER BY ref)
      UPDATE branches SET writer = ${writer},
        epoch = greatest(epoch + 1, (extract(epoch FROM now()) * 1000000)::int8)
      FROM wanted
      WHERE branches.ref = ANY(ARRAY[wanted.ref]) AND EXISTS (${ownRow}) AND ${WITHOUT_SYNC}
      RETURNING n, branches.ref, key, epoch`);
    if (raised.length > 0 || (await this.query(ownRow)).length > 0) return raised;
    throw new StoreUnavailableError("This node has lost its lease, and must join again.");
  }

  /** A statement of its own, since the one that waited for the lock cannot see the commit it waited for. */
  #readStates(branches: { ref: number }[]): Promise<BranchState[]> {
    return this.query(sql`
      SELECT n, ${BRANCH_COLUMNS}, snapshot.*, journal.* FROM ${given({ ref: "int8" }, branches)}
      JOIN branches ON branches.ref = ANY(ARRAY[given.ref])
      LEFT JOIN LATERAL (
        SELECT position AS snapshot_position, sequence AS snapshot_sequence, body AS snapshot
        FROM snapshots WHERE branch = branches.ref AND position <= branches.position
        ORDER BY position DESC LIMIT 1) AS snapshot ON true
      CROSS JOIN LATERAL (
        SELECT array_agg(start ORDER BY start) AS journal_starts,
          array_agg(lines ORDER BY start) AS journal_runs
        FROM journals WHERE branch = branches.ref AND journal_length > 0) AS journal`);
  }
}

function toClaim(state: BranchState, epoch: number): Claim {
  const at = { position: state.snapshot_position!, sequence: state.snapshot_sequence };
  const snapshot = state.snapshot ? { at, body: state.snapshot.toString() } : undefined;
  const starts = (state.journal_starts ?? []).map(Number);
  const journal = starts.flatMap((start, index) => {
    const end = starts[index + 1] ?? state.journal_length;
    return state.journal_runs![index]!.toString().split("\n", end - start);
  });
  return { epoch, branch: toBranchRow(state), snapshot, journal };
}
