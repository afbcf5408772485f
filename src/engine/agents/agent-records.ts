/** What is stored of each deployed agent, and the rules for adding a version. */
import type { Store } from "../../store/store.js";
import { Refusal } from "../refusal.js";

const PREFIX = "agent/";

export interface Version {
  version: string;
  hash: string;
  deployedAt: number;
  sizeBytes: number;
  /** The hash of the one that was current when this one was last deployed. */
  replaced?: string;
}

export interface AgentRecord {
  /** Oldest first. */
  versions: Version[];
  current?: string;
  createdAt: number;
  updatedAt: number;
  /** For an agent with no code. Its versions are not kept. */
  definition?: unknown;
}

export const DELETED: AgentRecord = { versions: [], createdAt: 0, updatedAt: 0 };

export async function readRecords(store: Store): Promise<[agentId: string, AgentRecord][]> {
  const values = await store.listValues({ prefix: PREFIX });
  return values.map(([name, json]) => [name.slice(PREFIX.length), JSON.parse(json) as AgentRecord]);
}

export async function changeRecord(
  store: Store,
  agentId: string,
  change: (stored: AgentRecord | undefined) => AgentRecord,
): Promise<AgentRecord> {
  let record = DELETED;
  await store.updateValue({ name: PREFIX + agentId }, (json) => {
    record = change(json === undefined ? undefined : (JSON.parse(json) as AgentRecord));
    return JSON.stringify(record);
  });
  return record;
}

export function requireDeployable(
  agentId: string,
  record: AgentRecord | undefined,
  added: Version,
  definition: unknown,
): void {
  if (definition !== undefined && record && record.definition === undefined) {
    throw new Refusal("AgentHasCode", `The agent "${agentId}" has been deleted, or given code.`);
  }
  const same = findVersion(record, added, definition);
  if (same && same.hash !== added.hash) {
    const message = `Version ${added.version} of "${agentId}" exists, with other content. Deploy it with a new --version.`;
    throw new Refusal("VersionExists", message);
  }
}

export function withVersion(
  record: AgentRecord | undefined,
  added: Version,
  definition: unknown,
): AgentRecord {
  const versions = keptVersions(record, definition);
  const known = findVersion(record, added, definition);
  const replaced = record?.current === added.hash ? known?.replaced : record?.current;
  const deployed = { ...(known ?? added), replaced };
  return {
    versions: known ? versions.with(versions.indexOf(known), deployed) : [...versions, deployed],
    current: added.hash,
    createdAt: record?.current ? record.createdAt : added.deployedAt,
    updatedAt: added.deployedAt,
    definition,
  };
}

export function findVersion(
  record: AgentRecord | undefined,
  { version }: Version,
  definition: unknown,
): Version | undefined {
  return keptVersions(record, definition).find((earlier) => earlier.version === version);
}

function keptVersions(record: AgentRecord | undefined, definition: unknown): Version[] {
  const isDefined = definition !== undefined || record?.definition !== undefined;
  return isDefined ? [] : (record?.versions ?? []);
}
