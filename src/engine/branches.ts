/** The branches in memory. It loads each on demand, and again when the store says one is due. */
import { Alarm } from "../protocol/clock.js";
import { describeError } from "../protocol/errors.js";
import type { SessionRow } from "../store/store.js";
import { errorText } from "./agents/instance.js";
import { Branch, type BranchOwner, type LoadedSession } from "./branch.js";
import { readLedger } from "./log/reader.js";
import { Refusal, shuttingDown } from "./refusal.js";
import type { Services } from "./services.js";

const WAKES_PER_PAGE = 200;
/** How long to leave the store alone after it has failed. */
const RETRY_MS = 1000;

interface SessionEntry {
  loaded: LoadedSession | undefined;
  branches: Map<string, Branch>;
  loading: Map<string, Promise<Branch | undefined>>;
  isDeleting: boolean;
}

export class Branches implements BranchOwner {
  readonly #sessions = new Map<string, SessionEntry>();
  readonly #alarm: Alarm;
  #scan: Promise<void> = Promise.resolve();
  #isClosing = false;

  constructor(private readonly services: Services) {
    this.#alarm = new Alarm(services.clock, () => void this.wakeDue());
  }

  all(): Branch[] {
    return [...this.#sessions.values()].flatMap(({ branches }) => [...branches.values()]);
  }

  /** Use the branch at once: it may be unloaded a second later. */
  loaded(sessionId: string, branchId: string): Branch | undefined {
    if (this.#isClosing) throw shuttingDown();
    const entry = this.#sessions.get(sessionId);
    const branch = entry?.isDeleting ? undefined : entry?.branches.get(branchId);
    if (branch) branch.lastUsedAt = this.services.clock.now();
    return branch;
  }

  async load(sessionId: string, branchId: string): Promise<Branch | undefined> {
    const branch = this.loaded(sessionId, branchId);
    if (branch) return branch;
    const entry = this.#entry(sessionId);
    if (entry.isDeleting) return undefined;
    let loading = entry.loading.get(branchId);
    if (!loading) {
      loading = this.#read(entry, sessionId, branchId).finally(() => {
        entry.loading.delete(branchId);
        this.#tidy(sessionId);
      });
      entry.loading.set(branchId, loading);
    }
    return loading;
  }

  sessionChanged(row: SessionRow): void {
    const loaded = this.#sessions.get(row.id)?.loaded;
    if (loaded) loaded.row = row;
  }

  /** Ends a session's turns and instances, and keeps its branches unloaded while `remove` runs. */
  async evict(sessionId: string, why: Refusal, remove: () => Promise<unknown>): Promise<void> {
    const entry = this.#entry(sessionId);
    entry.isDeleting = true;
    try {
      await Promise.allSettled(entry.loading.values());
      const branches = [...entry.branches.values()];
      await Promise.all(branches.map((branch) => this.#revoke(branch, why)));
      await remove();
    } finally {
      entry.isDeleting = false;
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
    let cancel = (): void => {};
    const timeUp = new Promise<void>(
      (resolve) => (cancel = this.services.clock.after(graceMs, resolve)),
    );
    const quiet = Promise.all(branches.map((branch) => branch.windDown("idle_timeout")));
    await Promise.race([quiet, timeUp]).finally(cancel);
    await Promise.allSettled(branches.map(({ log }) => log.flushed()));
  }

  close(): void {
    this.#isClosing = true;
    this.#alarm.clear();
    for (const branch of this.all()) this.#unload(branch, shuttingDown());
  }

  onIdle(branch: Branch): void {
    this.#alarm.ringBy(branch.log.ledger.nextDeadline);
    this.#unload(branch, UNLOADED);
  }

  onBroken(branch: Branch, cause: unknown): void {
    this.#unload(branch, UNLOADED);
    this.#retryLater(cause);
    // Its watchers must hear of a commit that was stored after all, even if no work is left.
    const { clock, feeds } = this.services;
    if (feeds.subscribers(branch.log.key).length === 0) return;
    clock.after(RETRY_MS, () => {
      this.load(branch.session.id, branch.id).catch(() => feeds.close(branch.log.key, UNLOADED));
    });
  }

  async #read(
    entry: SessionEntry,
    sessionId: string,
    branchId: string,
  ): Promise<Branch | undefined> {
    const { store } = this.services;
    const row = entry.loaded?.row ?? (await store.getSession(sessionId));
    const claim = row && (await store.claim(sessionId, branchId));
    if (!row || !claim) return undefined;
    const { key, head } = claim.branch;
    const read = await readLedger(store, key, claim.snapshot, head.position);
    const grants = entry.loaded?.grants ?? new Map(await store.listGrants(sessionId));
    if (this.#isClosing) throw shuttingDown();
    entry.loaded ??= { row, grants };
    const branch = new Branch(this.services, entry.loaded, claim, read, this);
    entry.branches.set(branchId, branch);
    branch.recover();
    return branch;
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
    for (let index = 0; index < due.length && !this.#isClosing; index++) {
      await this.load(...due[index]!).catch((error) => this.#retryLater(error));
      if (index % WAKES_PER_PAGE === WAKES_PER_PAGE - 1) await new Promise(setImmediate);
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
      entry = { loaded: undefined, branches: new Map(), loading: new Map(), isDeleting: false };
      this.#sessions.set(sessionId, entry);
    }
    return entry;
  }

  #tidy(sessionId: string): void {
    const entry = this.#sessions.get(sessionId);
    if (!entry || entry.isDeleting || entry.branches.size + entry.loading.size > 0) return;
    this.#sessions.delete(sessionId);
  }
}

const UNLOADED = new Refusal("Unavailable", "The branch is being reloaded. Send this again.");
