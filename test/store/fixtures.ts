import { hash } from "node:crypto";
import { DEFAULT_LIMITS } from "../../src/protocol/manifest.js";
import { isEventRecord, type Append, type Store } from "../../src/store/store.js";

export const IDLE = { lastActivity: 1000, messageCount: 0, wakeAt: null, pinnedBundle: null };

export const FORK_START = { position: 10, sequence: 4 };

/** Pairs that a careless driver would take for the same text. */
export const AWKWARD_NAMES = [
  "a\0b",
  "a\0c",
  "a",
  "A",
  "\ud800",
  "\ud801",
  "1",
  "1.0",
  `'"\\\n%`,
  "😀",
  "",
];

/** It does not compress. */
export const LONG_TEXT = Array.from({ length: 200 }, (_, n) => hash("sha256", `${n}`)).join("");

export const event = (text) => JSON.stringify({ type: "TEXT_DELTA", text });
export const note = (text) => JSON.stringify(["note", text]);
export const keyOf = (sessionId) => `key-${sessionId}`;

export const bytes = (text) => new TextEncoder().encode(text);
export const textOf = (blob) => blob && Buffer.from(blob).toString();
/** Pages from an object whose keys are their numbers. */
export const pages = (texts) => Object.entries(texts).map(([n, text]) => [Number(n), bytes(text)]);
export const pageTexts = (found) => found.map(([n, page]) => `${n} ${textOf(page)}`);

export function session(id, fields = {}) {
  return { id, userId: "user", createdAt: 1000, lastActivity: 1000, metadata: {}, ...fields };
}

export function createSession(store: Store, id, fields = {}) {
  return store.createSession(session(id, fields), { key: keyOf(id), id: "main" });
}

export function fork(sessionId, id, fields = {}) {
  const key = `${keyOf(sessionId)}-${id}`;
  return { ...IDLE, key, sessionId, id, createdAt: 1000, head: FORK_START, details: {}, ...fields };
}

export function review(requestId, fields = {}) {
  return {
    requestId,
    agentId: "agent",
    sessionId: "a",
    branchId: "main",
    role: "staff",
    name: "refund",
    createdAt: "2027-01-01T00:00:00.000Z",
    expiresAt: "2027-01-08T00:00:00.000Z",
    ...fields,
  };
}

export function usageRecord(id, fields = {}) {
  const origin = {
    agentId: "agent",
    userId: "user",
    sessionId: "s",
    branchId: "main",
    runId: null,
  };
  const counts = { inputTokens: 10, outputTokens: 5, cost: 0.5, estimated: false };
  const charged = { tokens: 15, cost: 0.5 };
  return {
    id,
    time: 0,
    ...origin,
    model: "a/b",
    status: "completed",
    ...counts,
    charged,
    ...fields,
  };
}

export function score(
  id,
  { time = 0, value = null, passed = null, judgeMs = null, judgeCost = null, ...fields } = {},
) {
  const names = { evaluatorName: "tone", evaluatorVersion: "1", agentName: "agent" };
  const record = { id, sessionId: "a", branchId: "main", turnIndex: 0, ...names, ...fields };
  return { record, time, value, passed, judgeMs, judgeCost };
}

export function bundle(code) {
  const lifecycle = { idleTimeoutMs: 1000, whenBusy: "queue" as const };
  const manifest = { id: "agent", version: "1", config: {}, settingKeys: [], fetch: { allow: [] } };
  return { manifest: { ...manifest, lifecycle, limits: DEFAULT_LIMITS }, code };
}

export function pointAt(records: string[], position = records.length) {
  return { position, sequence: records.slice(0, position).filter(isEventRecord).length };
}

/** Claims a branch, and keeps track of its head as the engine does. */
export async function claimWriter(store: Store, sessionId, branchId = "main") {
  const { epoch, branch } = (await store.claim(sessionId, branchId))!;
  const { key } = branch;
  let head = branch.head;

  function next(records: string[], fields = {}): Append {
    const start = head;
    const added = pointAt(records);
    head = { position: start.position + added.position, sequence: start.sequence + added.sequence };
    return { key, epoch, start, records, summary: IDLE, ...fields };
  }

  async function write(records: string[], fields = {}) {
    const refused = await store.commit([next(records, fields)]);
    if (refused.length > 0) throw new Error(`The store refused an append to ${key}.`);
  }

  return { key, epoch, next, write };
}

export async function newWriter(store: Store, sessionId, fields = {}) {
  await createSession(store, sessionId, fields);
  return claimWriter(store, sessionId);
}

export async function newForkWriter(store: Store, sessionId, id, fields = {}) {
  await store.createBranch(fork(sessionId, id, fields));
  return claimWriter(store, sessionId, id);
}

export async function readForward(store: Store, key, position = 0) {
  let records: string[] = [];
  for (;;) {
    const segments = await store.readFrom(key, position + records.length);
    if (segments.length === 0) return records;
    const early = position + records.length - segments[0].start.position;
    records = records.concat(segments.flatMap((segment) => segment.records).slice(early));
  }
}

export async function readBackward(store: Store, key, position) {
  let records: string[] = [];
  for (;;) {
    const segments = await store.readBefore(key, position - records.length);
    if (segments.length === 0) return records;
    const wanted = position - records.length - segments[0].start.position;
    const found = segments.flatMap((segment) => segment.records).slice(0, wanted);
    records = found.concat(records);
  }
}

export async function searchIds(store: Store, query = {}) {
  const defaults = { sortBy: "lastActivity", sortDirection: "desc", offset: 0, limit: 50 } as const;
  const sessions = await store.searchSessions({ ...defaults, ...query });
  return sessions.map((found) => found.id);
}
