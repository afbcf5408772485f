/**
 * Lets WebSocket frames in by degrees. While a thousand sockets have something to read, Node goes
 * on reading them for seconds, and nothing is committed or streamed meanwhile.
 */
import { Line } from "../engine/line.js";
import { systemClock } from "../protocol/clock.js";

const FRAMES_PER_PASS = 256;

interface Waiter {
  /** When it joined the line, if it is an input. */
  joinedAt: number | undefined;
  admit: () => void;
  refuse: (refusal: unknown) => void;
}

export class Intake {
  /** The inputs among the waiters. */
  readonly #line = new Line(systemClock);
  #waiters: Waiter[] = [];
  #admittedInPass = 0;

  /**
   * Gives nothing if the frame may be handled now. Frames are let in as they came. Only an input
   * can be refused, at once or while it waits.
   */
  enter(isInput: boolean): Promise<void> | undefined {
    if (this.#admittedInPass === 0) setImmediate(() => this.#beginPass());
    if (this.#admittedInPass < FRAMES_PER_PASS) {
      this.#admittedInPass++;
      return undefined;
    }
    const joinedAt = isInput ? this.#joinLine() : undefined;
    return new Promise((admit, refuse) => this.#waiters.push({ joinedAt, admit, refuse }));
  }

  #joinLine(): number {
    try {
      this.#line.requireRoom(this.#line.length);
    } catch (refusal) {
      this.#refuseInputs(refusal);
      throw refusal;
    }
    return this.#line.join();
  }

  /** Or else each would wait for its turn only to be refused then. */
  #refuseInputs(refusal: unknown): void {
    for (const { joinedAt, refuse } of this.#waiters) {
      if (joinedAt === undefined) continue;
      this.#line.leave();
      refuse(refusal);
    }
    this.#waiters = this.#waiters.filter(({ joinedAt }) => joinedAt === undefined);
  }

  #beginPass(): void {
    const next = this.#waiters.splice(0, FRAMES_PER_PASS);
    this.#admittedInPass = next.length;
    if (next.length > 0) setImmediate(() => this.#beginPass());
    for (const { joinedAt, admit } of next) {
      admit();
      if (joinedAt === undefined) continue;
      this.#line.noteServed(joinedAt);
      this.#line.leave();
    }
  }
}
