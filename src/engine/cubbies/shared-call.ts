/**
 * A turn's call to a shared cubby. A write is committed after the turn's records, and with a
 * receipt: a turn that was cut off finds the receipt instead of writing again.
 */
import { STOPPED, reviveError } from "../../protocol/errors.js";
import type { Branch } from "../branch.js";
import { tagOf } from "../log/journal.js";
import type { SharedCall } from "./cubbies.js";
import { type Done, type SqlPerformance, resultsOf } from "./cubby.js";

export async function callSharedCubby(
  branch: Branch,
  shared: SharedCall,
  performance: SqlPerformance,
): Promise<unknown> {
  if (performance.isAborted) throw reviveError(STOPPED);
  const { log, turn, services } = branch;
  const { store, cubbies } = services;
  const call = performance.key;
  const earlier = performance.wasCut && (await store.findReceipt(shared.name, log.key, call));
  if (earlier) return resultsOf(JSON.parse(earlier) as Done);

  const read = await cubbies.runShared(shared);
  if (read) return read;
  if (performance.isAborted) throw reviveError(STOPPED);
  performance.checkWrite();
  performance.noteWrite();
  await log.flushed();

  const scopes = [turn?.journal.turn.tag, turn?.journal.start?.tag];
  const keepScopes = scopes.filter((tag) => tag !== undefined);
  const receipt = { branchKey: log.key, epoch: log.epoch, scope: tagOf(call), call, keepScopes };
  return cubbies.runShared({ ...shared, receipt });
}
