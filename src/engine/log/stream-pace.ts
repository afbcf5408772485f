/**
 * Each commit of a stream costs its subscribers a frame. Past a certain rate, text waits a little,
 * and several tokens share one. That keeps a crowd of streams from falling behind their models.
 */
import { Alarm, type Clock } from "../../protocol/clock.js";

/** The time set aside for one stream's commit. It grows on a machine that is slow at them. */
const MIN_SLOT_MS = 1 / 15;
const MAX_SLOT_MS = 1 / 4;
/** A slot is this many times what its commit takes. The rest is for reading the next tokens. */
const SLOT_PER_COST = 3;
/** During a larger commit, the executors' pipes would fill, and their timers run late. */
const STREAMS_PER_COMMIT = 200;

export class StreamPace<Log> {
  /** Longest waiting first. */
  readonly #waiting = new Set<Log>();
  #slotMs = MIN_SLOT_MS;
  /** When streams may next be committed. */
  #dueAt = 0;
  #released: { count: number; at: number } | undefined;
  readonly #alarm: Alarm;

  constructor(
    private readonly clock: Clock,
    private readonly commit: (log: Log) => void,
  ) {
    this.#alarm = new Alarm(clock, () => this.#release());
  }

  get waiting(): ReadonlySet<Log> {
    return this.#waiting;
  }

  add(log: Log): void {
    if (this.#waiting.size === 0) {
      const now = this.clock.now();
      if (this.#dueAt <= now + 1) {
        this.#dueAt = Math.max(this.#dueAt, now) + this.#slotMs;
        return this.commit(log);
      }
      this.#alarm.ringBy(this.#dueAt);
    }
    this.#waiting.add(log);
  }

  delete(log: Log): void {
    this.#waiting.delete(log);
  }

  /** Call it as a commit is written, to time the streams that were last released. */
  noteCommit(): void {
    const released = this.#released;
    if (!released) return;
    this.#released = undefined;
    // By then their frames have been sent too.
    setImmediate(() => {
      const costMs = (this.clock.now() - released.at) / released.count;
      this.#slotMs = Math.min(MAX_SLOT_MS, Math.max(MIN_SLOT_MS, SLOT_PER_COST * costMs));
    });
  }

  close(): void {
    this.#alarm.clear();
  }

  #release(): void {
    const logs = this.#waiting.values().take(STREAMS_PER_COMMIT).toArray();
    const now = this.clock.now();
    this.#dueAt = now + logs.length * this.#slotMs;
    if (logs.length > 0) this.#released = { count: logs.length, at: now };
    for (const log of logs) {
      this.#waiting.delete(log);
      this.commit(log);
    }
    if (this.#waiting.size > 0) this.#alarm.ringBy(this.#dueAt);
  }
}
