/** What many conversations share: cubbies, the list of reviews, and agents' code. */
import type { Store } from "../../store.js";
import { deflateInSteps } from "../../stored-page.js";
import { getBundle, pruneBundles, putBundle } from "../bundles.js";
import type { Core } from "../core.js";
import { findReview, listReviews } from "../reviews.js";
import {
  findReceipt,
  getSharedCubby,
  readSharedPages,
  writeSharedCubby,
} from "../shared-cubbies.js";

type Names =
  | "getSharedCubby"
  | "readSharedPages"
  | "writeSharedCubby"
  | "findReceipt"
  | "listReviews"
  | "findReview"
  | "putBundle"
  | "getBundle"
  | "pruneBundles";

export function sharedMethods(core: Core): Pick<Store, Names> {
  const { database, branches } = core.tables;
  return {
    getSharedCubby: (name) => core.read(() => getSharedCubby(database, name)),

    readSharedPages: (name, after, limit) =>
      core.read(() => readSharedPages(database, name, after, limit)),

    async writeSharedCubby(write) {
      const pages = await deflateInSteps(write.pages);
      const { receipt } = write;
      return core.write(() => {
        if (receipt && !branches.claimed(receipt.branchKey, receipt.epoch)) return false;
        return writeSharedCubby(database, write, pages);
      });
    },

    findReceipt: (name, branchKey, call) =>
      core.read(() => findReceipt(database, name, branchKey, call)),

    listReviews: (query) => core.read(() => listReviews(database, query)),
    findReview: (requestId) => core.read(() => findReview(database, requestId)),

    putBundle: (hash, bundle) => core.write(() => putBundle(database, hash, bundle)),
    getBundle: (hash) => core.read(() => getBundle(database, hash)),
    pruneBundles: (keep) =>
      core.write(() => pruneBundles(database, keep, [...core.tail.unfoldedBranches])),
  };
}
