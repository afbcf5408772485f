/** Claiming, writing and reading a branch's log, with the blobs and pages that go with it. */
import { isBulky } from "../../bulk.js";
import type { Claim, LogPoint, Snapshot, Store } from "../../store.js";
import { writeAppends } from "../appends.js";
import { readBlob } from "../blobs.js";
import { type Branch, toBranchRow } from "../branches.js";
import { readPages, stagedAfter } from "../checkpoints.js";
import type { Core } from "../core.js";
import { quote } from "../driver.js";
import { readJournal } from "../journals.js";
import { LongTexts, startPastStubs } from "../long-texts.js";
import { findMark } from "../marks.js";
import { latestSnapshot } from "../snapshots.js";
import { commitInSteps } from "../staging.js";

type Names =
  | "claim"
  | "release"
  | "commit"
  | "readFrom"
  | "readBefore"
  | "locate"
  | "readSnapshot"
  | "findMark"
  | "readBlob"
  | "readPages";

export function logMethods(core: Core): Pick<Store, Names> {
  const { database, branches, segments } = core.tables;
  const longTexts = ({ ref }: Branch): LongTexts => new LongTexts(database, ref);

  function readSnapshot(branch: Branch, position: number): Promise<Snapshot | undefined> {
    return longTexts(branch).whole(latestSnapshot(database, branch.ref, position));
  }

  function locate(branch: Branch, sequenceNumber: number): LogPoint | undefined {
    const start = segments.locate(branch, sequenceNumber);
    if (!start || !longTexts(branch).hasRecords) return start;
    return startPastStubs(segments.readFrom(branch, start.position)[0]!, sequenceNumber);
  }

  async function claim(sessionId: string, branchId: string): Promise<Claim | undefined> {
    core.requireOpen();
    const branch = branches.byId(sessionId, branchId);
    if (!branch) return undefined;
    if (stagedAfter(database, branch.ref) !== undefined) {
      // An earlier writer's staged pages would come into view as the log grew.
      branches.release(branch);
      await core.collectGarbage();
      return claim(sessionId, branchId);
    }
    return {
      branch: toBranchRow(branch),
      journal: readJournal(database, branch),
      epoch: branches.claim(branch),
      // Last, since a long one is read in steps, between which the old writer must not append.
      snapshot: await readSnapshot(branch, branch.head.position),
    };
  }

  return {
    claim,

    release(key, epoch) {
      const branch = branches.claimed(key, epoch);
      if (branch) branches.release(branch);
    },

    async commit(appends) {
      core.requireOpen();
      const refused = await (appends.some(isBulky)
        ? commitInSteps(core, appends)
        : core.writes.now((afterCommit) =>
            writeAppends(core.tables, core.tail, appends, afterCommit),
          ));
      // Not awaited, because the other branches in this commit are waiting.
      if (appends.some(({ removedBlobs }) => removedBlobs)) void core.erase();
      return refused;
    },

    readFrom: (key, position) =>
      core.readBranch(key, [], (branch) =>
        longTexts(branch).around(position, segments.readFrom(branch, position)),
      ),

    readBefore: (key, position) =>
      core.readBranch(key, [], (branch) =>
        longTexts(branch).around(position - 1, segments.readBefore(branch, position)),
      ),

    locate: (key, sequenceNumber) =>
      core.readBranch(key, undefined, (branch) => locate(branch, sequenceNumber)),

    readSnapshot: (key, position) =>
      core.readBranch(key, undefined, (branch) => readSnapshot(branch, position)),

    findMark: (key, name) =>
      core.readBranch(key, undefined, (branch) => findMark(database, branch, name)),

    readBlob: (key, id, range) =>
      core.readBranch(key, undefined, ({ ref }) => readBlob(database, ref, quote(id), range)),

    readPages: (key, cubby, position, after, limit) =>
      core.readBranch(key, [], ({ ref }) =>
        readPages(database, ref, { cubby, position, after, limit }),
      ),
  };
}
