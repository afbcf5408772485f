import { repeatKeyOf } from "../../effects/fetch.js";
import type { Call } from "../../protocol/effects.js";
import type { Instance } from "../agents/instance.js";
import { type JournalEntry, type ScopeJournal, tagOf } from "../log/journal.js";
import { ReplayDivergedError } from "../turns/replay.js";
import type { Turn } from "../turns/turn.js";
import { labelOf } from "./perform.js";
import type { Performance, Rewound } from "./performance.js";

/** A call between its request and its result. */
export class Flight implements Performance {
  isWrite = false;
  startedAt = 0;
  rewound: Rewound | undefined;
  #controller: AbortController | undefined;
  #isAborted = false;

  constructor(
    /** It changes if the executor dies and a replay makes the call again. */
    public instance: Instance,
    readonly key: string,
    public call: Call,
    public wasCut: boolean,
  ) {}

  get turn(): Turn | undefined {
    const { turn } = this.instance.branch;
    return turn?.attempt?.instance === this.instance ? turn : undefined;
  }

  /** Calls from hooks, and those left over from earlier turns, have no journal. */
  get journal(): ScopeJournal | undefined {
    const { startJournal, branch } = this.instance;
    const tag = tagOf(this.key);
    if (tag === startJournal?.tag) return startJournal;
    return tag === branch.turn?.journal.turn.tag ? branch.turn.journal.turn : undefined;
  }

  /** Made on first use, as that is slow and many calls never look at it. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#isAborted) this.#controller.abort();
    return this.#controller.signal;
  }

  get isAborted(): boolean {
    return this.#isAborted;
  }

  get mayWrite(): boolean {
    const attempt = this.turn?.attempt;
    if (this.wasCut || !attempt) return true;
    return attempt.isMuted ? !attempt.hasRewoundStart : !attempt.replay?.isBehind;
  }

  abort(): void {
    this.#isAborted = true;
    this.#controller?.abort();
  }

  checkWrite(): void {
    if (this.mayWrite) return;
    const { replay } = this.turn!.attempt!;
    // It would land on top of the turn's own writes.
    if (!replay) throw new ReplayDivergedError("started", `has ${labelOf(this.call)}`);
    replay.requireCaughtUp(`has ${labelOf(this.call)}`);
  }

  noteWrite(): void {
    this.isWrite = true;
    const { key, call } = this;
    const repeatKey = call.kind === "fetch" && repeatKeyOf(call);
    const label = labelOf(call);
    this.remember(repeatKey ? ["intent", key, label, repeatKey] : ["intent", key, label]);
  }

  noteStart(): void {
    if (!this.wasCut && !this.rewound && this.mayWrite) this.remember(["intent", this.key, ""]);
  }

  remember(entry: JournalEntry): void {
    const { journal, instance } = this;
    const { turn } = instance.branch;
    if (journal && turn?.input.agentId === instance.agentId) turn.remember(journal, entry);
    else journal?.add(entry);
  }
}
