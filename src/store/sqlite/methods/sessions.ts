/** Sessions, their grants, and named values. */
import type { Store } from "../../store.js";
import { mainBranchRow } from "../branches.js";
import type { Core } from "../core.js";
import { listValues, updateValue } from "../named-values.js";
import { orderedPage } from "../ordered-page.js";

type Names =
  | "createSession"
  | "getSession"
  | "searchSessions"
  | "updateSession"
  | "deleteSession"
  | "listGrants"
  | "listValues"
  | "updateValue";

export function sessionMethods(core: Core): Pick<Store, Names> {
  const { database, sessions, branches } = core.tables;

  /** A session's ref, `null` for the server, or nothing if there is no such session. */
  const ownerOf = (sessionId: string | undefined): number | null | undefined =>
    sessionId === undefined ? null : sessions.refOf(sessionId);

  return {
    createSession: (session, main) =>
      core.write(() => {
        const ref = sessions.create(session);
        return ref !== undefined && branches.create(ref, mainBranchRow(session, main));
      }),

    getSession: (id) => core.read(() => sessions.get(id)),

    async searchSessions(query) {
      core.requireOpen();
      const { page, mayBeLong } = sessions.planSearch(query);
      const refs = mayBeLong
        ? await core.reports.run("orderedPage", page)
        : orderedPage(database, page);
      return sessions.loadFound(refs, query);
    },

    updateSession: (id, time, change) =>
      core.write((afterCommit) => sessions.update(id, time, change, afterCommit)),

    async deleteSession(id) {
      const existed = await core.write((afterCommit) => {
        for (const branch of branches.ofSession(id)) core.deleteBranch(branch, afterCommit);
        return sessions.delete(id, afterCommit);
      });
      if (existed) await core.erase();
      return existed;
    },

    listGrants: (sessionId) => core.read(() => sessions.listGrants(sessionId)),

    listValues: ({ sessionId, prefix = "" }) =>
      core.read(() => {
        const owner = ownerOf(sessionId);
        return owner === undefined ? [] : listValues(database, owner, prefix);
      }),

    updateValue: ({ sessionId, name }, change) =>
      core.write(() => {
        const owner = ownerOf(sessionId);
        if (owner !== undefined) updateValue(database, owner, name, change);
        return owner !== undefined;
      }),
  };
}
