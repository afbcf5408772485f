/** The `Store` interface over a database that other nodes use too. Start with commit.ts. */
import { isWellFormed } from "../appends.js";
import type { Append, Store } from "../store.js";
import { Batcher } from "./batcher.js";
import * as branches from "./branches.js";
import * as bundles from "./bundles.js";
import { Claims } from "./claims.js";
import { commit } from "./commit.js";
import type { Database, Query } from "./database.js";
import * as evals from "./evals.js";
import * as holdings from "./holdings.js";
import * as values from "./named-values.js";
import { Packer } from "./packer.js";
import * as reviews from "./reviews.js";
import { searchSessions } from "./search.js";
import * as segments from "./segments.js";
import * as sessions from "./sessions.js";
import * as cubbies from "./shared-cubbies.js";
import * as usage from "./usage.js";
import * as users from "./users.js";

type Calls = Omit<Store, "release" | "close">;

/** Each may give `READ_BYTES`. */
const READS_PER_STATEMENT = 50;

export function postgresStore(
  database: Database,
  node: () => string,
  packer = new Packer(database.query),
): Store {
  const claims = new Claims(database.query, node);
  const inHand = new Set<Promise<unknown>>();
  let closing: Promise<void> | undefined;

  function track(call: (...values: never[]) => Promise<unknown>) {
    return async (...values: never[]): Promise<unknown> => {
      if (closing) throw new Error("The store is closed.");
      const result = call(...values);
      inHand.add(result);
      try {
        return await result;
      } finally {
        inHand.delete(result);
      }
    };
  }

  async function close(): Promise<void> {
    await Promise.allSettled(inHand);
    await Promise.all([claims.close(), packer.close()]);
    await database.close();
  }

  const calls = Object.entries(storeCalls(database, node, claims, packer));
  return {
    ...(Object.fromEntries(calls.map(([name, call]) => [name, track(call)])) as unknown as Calls),
    release(key, epoch) {
      const claim = claims.release(key, epoch);
      if (claim) packer.packSoon(claim.ref);
    },
    close: () => (closing ??= close()),
  };
}

function storeCalls(database: Database, node: () => string, claims: Claims, packer: Packer): Calls {
  const { query, slowQuery } = database;

  function batched<Input, Output>(
    run: (query: Query, inputs: Input[]) => Promise<Output[]>,
    maxSize?: number,
  ): (input: Input) => Promise<Output> {
    const batcher = new Batcher((inputs: Input[]) => run(query, inputs), maxSize);
    return (input) => batcher.call(input);
  }

  async function commitAppends(appends: Append[]): Promise<string[]> {
    const claimed = appends.map((append) => {
      const claim = claims.held(append.key, append.epoch);
      return claim && isWellFormed(append) ? { claim, append } : undefined;
    });
    const stored = new Set(
      await commit(
        database,
        claimed.filter((entry) => entry !== undefined),
      ),
    );
    for (const { claim, append } of stored) {
      const isStillHeld = claims.held(append.key, append.epoch) !== undefined;
      if (isStillHeld && append.records.length > 0) packer.noteSegment(claim.ref);
    }
    return appends.filter((_, index) => !stored.has(claimed[index]!)).map(({ key }) => key);
  }

  const createSession = batched(sessions.createSessions);
  const getBranch = batched(branches.getBranches);
  const readFrom = batched(segments.readFrom, READS_PER_STATEMENT);
  const readBefore = batched(segments.readBefore, READS_PER_STATEMENT);
  const findMark = batched(holdings.findMarks);
  const reserve = batched((_, all: usage.Reservation[]) => usage.reserveUsage(database, all));

  return {
    createSession: (session, main) => createSession({ session, main }),
    getSession: batched(sessions.getSessions),
    searchSessions: (search) => searchSessions(query, search),
    updateSession: (id, time, change) =>
      database.transaction((query) => sessions.updateSession(query, id, time, change)),
    deleteSession: (id) => sessions.deleteSession(slowQuery, id),
    listGrants: batched(sessions.listGrants),

    listValues: batched(values.listValues),
    updateValue: (scope, change) =>
      database.transaction((query) => values.updateValue(query, scope, change)),

    createBranch: (branch) => branches.createBranch(query, branch),
    updateBranch: (sessionId, id, change) =>
      database.transaction((query) => branches.updateBranch(query, [sessionId, id], change)),
    deleteBranches: (keys) => branches.deleteBranches(slowQuery, keys),
    getBranch: (sessionId, id) => getBranch([sessionId, id]),
    listBranches: (sessionId) => branches.listBranches(query, sessionId),
    nextWakes: (limit, offset) => branches.nextWakes(query, node(), limit, offset),

    claim: (sessionId, id) => claims.claim([sessionId, id]),
    commit: commitAppends,

    readFrom: (key, position) => readFrom([key, position]),
    readBefore: (key, position) => readBefore([key, position]),
    locate: (key, sequenceNumber) => segments.locate(query, key, sequenceNumber),
    readSnapshot: (key, position) => holdings.readSnapshot(query, key, position),
    findMark: (key, name) => findMark([key, name]),
    readBlob: (key, id, range) => holdings.readBlob(query, key, id, range),
    readPages: (key, cubby, position, after, limit) =>
      holdings.readPages(query, key, { cubby, position, after, limit }),

    getSharedCubby: (name) => cubbies.getSharedCubby(query, name),
    readSharedPages: (name, after, limit) => cubbies.readSharedPages(query, name, after, limit),
    writeSharedCubby: async (write) => {
      if (write.receipt) await claims.released(write.receipt.branchKey);
      return cubbies.writeSharedCubby(database, write);
    },
    findReceipt: (name, branchKey, call) => cubbies.findReceipt(query, name, branchKey, call),

    listReviews: (page) => reviews.listReviews(query, page),
    findReview: (requestId) => reviews.findReview(query, requestId),

    reserveUsage: async (userId, since, decide) => {
      const decision = await reserve({ userId, since, decide });
      if ("error" in decision) throw decision.error;
      return decision.record;
    },
    putUsage: batched(usage.updateUsage),
    listUsage: (filter, offset, limit) => usage.listUsage(slowQuery, filter, offset, limit),
    sumUsage: (filter, dimensions) => usage.sumUsage(slowQuery, filter, dimensions),

    addScore: batched(evals.addScores),
    listScores: (filter, offset, limit) => evals.listScores(slowQuery, filter, offset, limit),
    sumScores: (filter, grouping) => evals.sumScores(slowQuery, filter, grouping),
    listRiskAndAutonomy: (period) => evals.listRiskAndAutonomy(slowQuery, period),
    sumToolCalls: (period) => evals.sumToolCalls(slowQuery, period),
    readBranchScores: (key, offset, limit) => evals.readBranchScores(query, key, offset, limit),

    listUserSessionIds: (userId) => users.listUserSessionIds(slowQuery, userId),
    listUserCubbies: (userId) => users.listUserCubbies(query, userId),
    readUserUsage: (userId, after, limit) => users.readUserUsage(slowQuery, userId, after, limit),
    deleteUserRecords: (userId) => users.deleteUserRecords(slowQuery, userId),

    putBundle: (hash, bundle) => bundles.putBundle(query, hash, bundle),
    getBundle: (hash) => bundles.getBundle(query, hash),
    pruneBundles: (keep) =>
      database.slowTransaction((query) => bundles.pruneBundles(query, node(), keep)),
  };
}
