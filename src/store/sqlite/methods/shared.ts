/** What many conversations share: cubbies, the list of reviews, and agents' code. */
import type { Store } from "../../store.js";
import { getBundle, pruneBundles, putBundle } from "../bundles.js";
import type { Core } from "../core.js";
import { findReview, listReviews } from "../reviews.js";
import { findReceipt, getSharedCubby, readSharedPages } from "../shared-cubbies.js";
import { writeSharedCubby } from "../shared-staging.js";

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
  const { database } = core.tables;
  return {
    getSharedCubby: (name) => core.read(() => getSharedCubby(database, name)),

    readSharedPages: (name, after, limit) =>
      core.read(() => readSharedPages(database, name, after, limit)),
    writeSharedCubby: (write) => writeSharedCubby(core, write),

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
