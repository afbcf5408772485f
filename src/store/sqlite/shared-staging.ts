/**
 * A large write to a shared cubby is staged in a cubby without a name, a step in each transaction.
 * Its commit only says which cubby that one merges into. The garbage collector then moves the pages
 * there, or removes them if no commit came.
 */
import type { Page, SharedCubbyWrite } from "../store.js";
import { deflatePages, inSteps } from "../stored-page.js";
import type { Core } from "./core.js";
import {
  addUnnamedCubby,
  hasUnmergedPages,
  mergeInto,
  putSharedPages,
  readSharedPages,
  saveSharedCubby,
} from "./shared-cubbies.js";

export async function readMergedPages(
  core: Core,
  name: string,
  after: number,
  limit: number,
): Promise<Page[]> {
  const { database } = core.tables;
  core.requireOpen();
  while (hasUnmergedPages(database, name)) await core.collectGarbage();
  return readSharedPages(database, name, after, limit);
}

export async function writeSharedCubby(core: Core, write: SharedCubbyWrite): Promise<boolean> {
  const { database } = core.tables;
  core.requireOpen();
  // Or else an earlier write's pages would be moved over this one's.
  while (hasUnmergedPages(database, write.name)) await core.collectGarbage();
  const steps = inSteps(write.pages);
  if (steps.length <= 1) {
    const pages = deflatePages(write.pages);
    return commit(core, write, (ref) => putSharedPages(database, ref, pages));
  }

  let staged = 0;
  try {
    await core.write((afterCommit) => {
      const ref = addUnnamedCubby(database);
      afterCommit(() => core.stagingCubbies.add((staged = ref)));
    });
    for (const pages of steps) {
      await core.write(() => putSharedPages(database, staged, deflatePages(pages)));
    }
    return await commit(core, write, (ref) => mergeInto(database, staged, ref));
  } finally {
    core.stagingCubbies.delete(staged);
    void core.purge();
  }
}

function commit(
  core: Core,
  write: SharedCubbyWrite,
  addPages: (ref: number) => void,
): Promise<boolean> {
  const { database, branches } = core.tables;
  const { receipt } = write;
  return core.write(() => {
    if (receipt && !branches.claimed(receipt.branchKey, receipt.epoch)) return false;
    const ref = saveSharedCubby(database, write);
    if (ref !== undefined) addPages(ref);
    return ref !== undefined;
  });
}
