/** Reads an agent's state as it was at any event, with the changes that led there. */
import type { StateAt } from "../../protocol/inspection.js";
import type { PatchOperation } from "../../protocol/json.js";
import type { LogView } from "./history.js";
import { type LogRecord, type PatchRecord, patchOf } from "./records.js";

const MAX_PATCHES = 200;

/** Without `sequence`, or with one past the end, it reads the latest. */
export async function readStateAt(
  { reader, end }: LogView,
  agentId: string,
  sequence?: number,
): Promise<StateAt> {
  const position = sequence === undefined ? end : await reader.positionAfter(sequence, end);
  const { ledger, at } = await reader.ledgerAt(position);
  const { data = null, shared = [] } = ledger.states.get(agentId) ?? {};
  const patches = await lastPatches({ reader, end: position }, agentId);
  return {
    sequenceNumber: at.sequence,
    state: data,
    shared,
    patches: patches.slice(-MAX_PATCHES),
    hasEarlierPatches: patches.length > MAX_PATCHES,
  };
}

/** Reads back to the start of the turn, or until it has more than are listed. */
async function lastPatches({ reader, end }: LogView, agentId: string): Promise<PatchOperation[]> {
  let patches: PatchOperation[] = [];
  let later: string | undefined;
  for await (const page of reader.backward(end)) {
    for (const line of page) {
      if (line.startsWith('["begin"') || patches.length > MAX_PATCHES) return patches;
      const record = line.startsWith('["patch"') ? (JSON.parse(line) as PatchRecord) : undefined;
      if (record?.[1] === agentId) {
        const next = later === undefined ? undefined : (JSON.parse(later) as LogRecord);
        patches = patchOf(record, next).concat(patches);
      }
      later = line;
    }
  }
  return patches;
}
