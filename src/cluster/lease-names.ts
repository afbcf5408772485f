/** What one node at a time looks after. Ids are quoted, so that any text is stored as it is. */
export interface LeaseName {
  name: string;
  /** How long it is kept without use. */
  lingerMs: number;
  /** Whether a node that is stopping takes no new work for it. */
  isDrained: boolean;
}

/** It covers all the session's branches, as they share its grants, config and tree. */
export function sessionLease(sessionId: string): LeaseName {
  return { name: `session ${JSON.stringify(sessionId)}`, lingerMs: 1000, isDrained: true };
}

/** Kept longer, because the next node must rebuild its cache of the whole cubby. */
export function cubbyLease(name: string): LeaseName {
  return { name: `cubby ${JSON.stringify(name)}`, lingerMs: 300_000, isDrained: false };
}

/** One node gathers the latest log lines of all, so that a cursor means the same everywhere. */
export const LOG_BOOK_LEASE: LeaseName = { name: "log book", lingerMs: Infinity, isDrained: false };
