/** Exporting and erasing a user. */
import type { Store } from "../../store.js";
import type { Core } from "../core.js";
import {
  deleteSomeUsage,
  detachUserCubbies,
  listUserCubbies,
  listUserSessionIds,
  readBranchScores,
  readUserUsage,
} from "../users.js";

type Names =
  | "listUserSessionIds"
  | "listUserCubbies"
  | "readUserUsage"
  | "readBranchScores"
  | "deleteUserRecords";

export function userMethods(core: Core): Pick<Store, Names> {
  const { database } = core.tables;
  return {
    listUserSessionIds: (userId) => core.read(() => listUserSessionIds(database, userId)),
    listUserCubbies: (userId) => core.read(() => listUserCubbies(database, userId)),

    readUserUsage: (userId, after, limit) =>
      core.read(() => readUserUsage(database, userId, after, limit)),

    readBranchScores: (key, offset, limit) =>
      core.readBranch(key, [], ({ ref }) => readBranchScores(database, ref, offset, limit)),

    async deleteUserRecords(userId) {
      await core.write(() => detachUserCubbies(database, userId));
      for (let hasMore = true; hasMore;) {
        hasMore = await core.write(() => deleteSomeUsage(database, userId));
      }
      await core.erase();
    },
  };
}
