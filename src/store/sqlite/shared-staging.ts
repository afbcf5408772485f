/**
 * A large write to a shared cubby is staged in a cubby without a name, a step in each transaction.
 * Its commit only says which cubby that one merges into. The garbage collector then moves the pages
 * there, or removes them if no commit came.
 */
import type { SharedCubbyWrite } from "../store.js";
import { deflatePages, inSteps } from "../stored-page.js";
import type { Core } from "./core.js";
import { mergeSomePages } from "./garbage.js";
import {
  addUnnamedCubby,
  findMerge,
  mergeInto,
  putSharedPages,
  saveSharedCubby,
} from "./shared-cubbies.js";

export async function writeSharedCubby(core: Core, write: SharedCubbyWrite): Promise<boolean> {
  const { database } = core.tables;
  core.requireOpen();
  // Or else an earlier write's pages would be moved over this one's.
  while (findMerge(database, write.name)) {
    await core.write(() => {
      const merge = findMerge(database, write.name);
      if (merge) mergeSomePages(database, merge);
    });
  }
  const steps = inSteps(write.pages);
  if (steps.length <= 1) {
    const pages = deflatePages(write.pages);
    return commit(core, write, (ref) => putSharedPages(database, ref, pages));
  }

  let staged = 0;
  let isStored = false;
  try {
    await core.write((afterCommit) => {
      const ref = addUnnamedCubby(database);
      afterCommit(() => core.stagingCubbies.add((staged = ref)));
    });
    for (const pages of steps) {
      await core.write(() => putSharedPages(database, staged, deflatePages(pages)));
    }
    isStored = await commit(core, write, (ref) => mergeInto(database, staged, ref));
    return isStored;
  } finally {
    core.stagingCubbies.delete(staged);
    // It may have been refused because its user was erased.
    void (isStored ? core.purge() : core.erase());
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
