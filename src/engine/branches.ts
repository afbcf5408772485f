/** The branches in memory. It loads each on demand, and again when the store says one is due. */
import { Alarm } from "../protocol/clock.js";
import { describeError } from "../protocol/errors.js";
import type { BranchRow, Claim, SessionRow } from "../store/store.js";
import { errorText } from "./agents/instance.js";
import { Branch, type BranchOwner, type LoadedSession } from "./branch.js";
import { type LedgerReading, LogReader } from "./log/reader.js";
import { Refusal, isOutage, shuttingDown } from "./refusal.js";
import type { Services } from "./services.js";
import { MAIN_BRANCH } from "./sessions.js";

const WAKES_PER_PAGE = 200;
const WAKES_AT_ONCE = 50;
/** How long to leave the store alone after it has failed. */
const RETRY_MS = 1000;

interface SessionEntry {
  loaded: LoadedSession | undefined;
  branches: Map<string, Branch>;
  loading: Map<string, Promise<Branch | undefined>>;
  /** The ids of the branches that are being deleted. */
  leaving: Set<string> | undefined;
  /** Lets another node have the session. */
  release: (() => void) | undefined;
}

export class Branches implements BranchOwner {
  readonly #sessions = new Map<string, SessionEntry>();
  readonly #locks = new Map<string, Promise<void>>();
  readonly #alarm: Alarm;
  #scan: Promise<void> = Promise.resolve();
  #isClosing = false;

  constructor(private readonly services: Services) {
    this.#alarm = new Alarm(services.clock, () => void this.wakeDue());
  }

  get isClosing(): boolean {
    return this.#isClosing;
  }

  /** The loaded branches of one session, or of all. */
  all(sessionId?: string): Branch[] {
    const entries =
      sessionId === undefined ? [...this.#sessions.values()] : [this.#sessions.get(sessionId)];
    return entries.flatMap((entry) => [...(entry?.branches.values() ?? [])]);
  }

  /** Use the branch at once: it may be unloaded a second later. */
  loaded(sessionId: string, branchId: string): Branch | undefined {
    if (this.#isClosing) throw shuttingDown();
    const entry = this.#sessions.get(sessionId);
    const branch = entry?.leaving?.has(branchId) ? undefined : entry?.branches.get(branchId);
    if (branch) branch.lastUsedAt = this.services.clock.now();
    return branch;
  }

  /** `known` is a new fork's ledger, if the caller has just read it. The branch takes it over. */
  async load(
    sessionId: string,
    branchId: string,
    known?: LedgerReading,
  ): Promise<Branch | undefined> {
    const branch = this.loaded(sessionId, branchId);
    if (branch) return branch;
    const entry = this.#entry(sessionId);
    if (entry.leaving?.has(branchId)) return undefined;
    let loading = entry.loading.get(branchId);
    if (!loading) {
      loading = this.#read(entry, sessionId, branchId, known).finally(() => {
        entry.loading.delete(branchId);
        this.#tidy(sessionId);
      });
      entry.loading.set(branchId, loading);
    }
    return loading;
  }

  /** Takes up whatever the branch's log says was going on. Resolves `false` if it is gone. */
  async wake(sessionId: string, branchId: string): Promise<boolean> {
    return (await this.load(sessionId, branchId)) !== undefined;
  }

  /** Brings a session in memory up to date with a change that has been stored. */
  async withLoadedSession(
    sessionId: string,
    update: (session: LoadedSession) => void,
  ): Promise<void> {
    // A load that is under way may have read it before the change.
    await Promise.allSettled([...(this.#sessions.get(sessionId)?.loading.values() ?? [])]);
    const loaded = this.#sessions.get(sessionId)?.loaded;
    if (loaded) update(loaded);
  }

  /** Changes to a session's tree take turns, so that nothing is forked from a branch as it goes. */
  exclusively<Result>(sessionId: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.#locks.get(sessionId) ?? Promise.resolve()).then(work);
    const release = (): void => {
      if (this.#locks.get(sessionId) === lock) this.#locks.delete(sessionId);
    };
    const lock = result.then(release, release);
    this.#locks.set(sessionId, lock);
    return result;
  }

  /** Ends these branches' turns, instances, streams and caches, around their removal from the store. */
  async evict(
    sessionId: string,
    rows: BranchRow[],
    why: Refusal,
    remove: () => Promise<unknown>,
  ): Promise<void> {
    const { feeds, cubbies, sandboxHost } = this.services;
    const entry = this.#entry(sessionId);
    entry.leaving = new Set(rows.map(({ id }) => id));
    try {
      await Promise.allSettled(entry.loading.values());
      const branches = rows.flatMap(({ id }) => entry.branches.get(id) ?? []);
      await Promise.all(branches.map((branch) => this.#revoke(branch, why)));
      // One that fails may have been stored all the same. Its clients find out as they reconnect.
      const [removal] = await Promise.allSettled([remove()]);
      const hasFailed = removal.status === "rejected";
      if (entry.leaving.has(MAIN_BRANCH)) entry.loaded = undefined;
      for (const { key } of rows) feeds.close(key, hasFailed ? UNLOADED : why);
      await Promise.all(rows.map(({ key }) => cubbies.discard(key)));
      await Promise.all(rows.map(({ key }) => sandboxHost.discard(key)));
      if (!hasFailed) return;
      this.#retryLater(removal.reason);
      throw removal.reason;
    } finally {
      entry.leaving = undefined;
      this.#tidy(sessionId);
    }
  }

  /** Loads every branch that has work in hand or a deadline behind it. */
  wakeDue(): Promise<void> {
    this.#scan = this.#scan.then(() => this.#loadDue()).catch((error) => this.#retryLater(error));
    return this.#scan;
  }

  /** Waits for running turns for up to `graceMs`. Those left resume at the next start. */
  async windDown(graceMs: number): Promise<void> {
    this.#isClosing = true;
    const branches = this.all();
    const { promise: timeUp, resolve } = Promise.withResolvers<void>();
    const cancel = this.services.clock.after(graceMs, resolve);
    const unloading = branches.map(async (branch) => {
      await Promise.race([branch.windDown("idle_timeout"), timeUp]);
      await branch.log.flushed();
      this.#unload(branch, shuttingDown());
    });
    await Promise.allSettled(unloading).finally(cancel);
  }

  close(): void {
    this.#isClosing = true;
    this.#alarm.clear();
    this.forgetAll(shuttingDown());
  }

  /** Drops everything in memory, as a crash would. */
  forgetAll(why: Refusal): void {
    for (const branch of this.all()) this.#unload(branch, why);
    this.#sessions.clear();
  }

  onIdle(branch: Branch): void {
    this.#alarm.ringBy(branch.log.ledger.nextDeadline);
    this.#unload(branch, UNLOADED);
  }

  onBroken(branch: Branch, cause: unknown): void {
    this.#unload(branch, UNLOADED);
    this.#retryLater(cause);
    // Its watchers must hear of a commit that was stored after all, even if no work is left.
    const { key } = branch.log;
    const isWatched = this.services.feeds.watchers(key).length > 0;
    if (isWatched) this.#reloadSoon(branch.session.id, branch.id, key);
  }

  #reloadSoon(sessionId: string, branchId: string, key: string): void {
    const { clock, feeds } = this.services;
    clock.after(RETRY_MS, () => {
      this.wake(sessionId, branchId).catch((error: unknown) => {
        if (isOutage(error) && !this.#isClosing) this.#reloadSoon(sessionId, branchId, key);
        else feeds.close(key, UNLOADED);
      });
    });
  }

  async #read(
    entry: SessionEntry,
    sessionId: string,
    branchId: string,
    known: LedgerReading | undefined,
  ): Promise<Branch | undefined> {
    const { store } = this.services;
    const row = entry.loaded?.row ?? (await store.getSession(sessionId));
    const claim = row && (await store.claim(sessionId, branchId));
    if (!row || !claim) return undefined;
    let branch: Branch;
    try {
      const [{ reader, reading }, loaded] = await Promise.all([
        this.#readLog(claim, known),
        entry.loaded ?? this.#readSession(row),
      ]);
      if (this.#isClosing) throw shuttingDown();
      if (this.#sessions.get(sessionId) !== entry) throw UNLOADED;
      entry.loaded ??= loaded;
      branch = new Branch(this.services, entry.loaded, { claim, reader, reading }, this);
    } catch (error) {
      store.release(claim.branch.key, claim.epoch);
      throw error;
    }
    entry.branches.set(branchId, branch);
    branch.recover();
    return branch;
  }

  async #readLog(
    claim: Claim,
    known: LedgerReading | undefined,
  ): Promise<{ reader: LogReader; reading: LedgerReading }> {
    const reader = await LogReader.open(this.services.store, claim.branch);
    const { position } = claim.branch.head;
    if (known?.at.position === position) return { reader, reading: known };
    return { reader, reading: await reader.ledgerAt(position, claim.snapshot) };
  }

  async #readSession(row: SessionRow): Promise<LoadedSession> {
    const [grants, config] = await Promise.all([
      this.services.store.listGrants(row.id),
      this.services.config.readLayers(row.id),
    ]);
    return { row, grants: new Map(grants), config };
  }

  async #loadDue(): Promise<void> {
    const { store, clock } = this.services;
    const due: [sessionId: string, branchId: string][] = [];
    // Loading changes the list, so it is read to its end first.
    for (let offset = 0, more = true; more && !this.#isClosing; offset += WAKES_PER_PAGE) {
      const page = await store.nextWakes(WAKES_PER_PAGE, offset);
      const now = clock.now();
      const later = page.find(({ wakeAt }) => wakeAt! > now);
      if (later) this.#alarm.ringBy(later.wakeAt!);
      for (const row of page) if (row.wakeAt! <= now) due.push([row.sessionId, row.id]);
      more = !later && page.length === WAKES_PER_PAGE;
    }
    for (let start = 0; start < due.length && !this.#isClosing; start += WAKES_AT_ONCE) {
      if (start > 0) await new Promise(setImmediate);
      const waking = due.slice(start, start + WAKES_AT_ONCE).map((ids) => this.wake(...ids));
      const failure = (await Promise.allSettled(waking)).find((one) => one.status === "rejected");
      if (failure) this.#retryLater(failure.reason);
    }
  }

  #retryLater(cause: unknown): void {
    if (this.#isClosing) return;
    const { clock } = this.services;
    const text = `The store failed; trying again shortly. ${errorText(describeError(cause))}`;
    this.services.report({ level: "error", text });
    this.#alarm.ringBy(clock.now() + RETRY_MS);
  }

  async #revoke(branch: Branch, why: Refusal): Promise<void> {
    if (!branch.turn?.isParked) branch.turn?.stop({ reason: why.message, source: "System" });
    for (const instance of branch.instances.values()) instance.closeReason = "revoked";
    await branch.windDown("revoked");
    await branch.log.flushed().catch(() => {});
    this.#unload(branch, why);
  }

  #unload(branch: Branch, why: Refusal): void {
    branch.close(why);
    const branches = this.#sessions.get(branch.session.id)?.branches;
    if (branches?.get(branch.id) === branch) branches.delete(branch.id);
    this.#tidy(branch.session.id);
  }

  #entry(sessionId: string): SessionEntry {
    let entry = this.#sessions.get(sessionId);
    if (!entry) {
      entry = {
        loaded: undefined,
        branches: new Map(),
        loading: new Map(),
        leaving: undefined,
        release: this.services.keepSession?.(sessionId),
      };
      this.#sessions.set(sessionId, entry);
    }
    return entry;
  }

  #tidy(sessionId: string): void {
    const entry = this.#sessions.get(sessionId);
    if (!entry || entry.leaving || entry.branches.size + entry.loading.size > 0) return;
    this.#sessions.delete(sessionId);
    entry.release?.();
  }
}

const UNLOADED = new Refusal("Unavailable", "The branch is being reloaded. Send this again.");
