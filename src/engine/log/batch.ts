import type { Append, LogPoint } from "../../store/store.js";

export type DeltaType = "TEXT_DELTA" | "REASONING_DELTA";

/** What one branch has gathered for its next commit, and those who wait for it. */
export class Batch {
  readonly records: string[] = [];
  readonly events: string[] = [];
  readonly extras: Omit<Append, "key" | "epoch" | "start" | "records" | "summary" | "journal"> = {};
  /** Text that may still grow, so it is not yet in `records`. */
  delta: { type: DeltaType; messageId: string; text: string } | undefined;

  #stored: PromiseWithResolvers<void> | undefined;

  constructor(readonly start: LogPoint) {}

  get stored(): Promise<void> {
    return (this.#stored ??= Promise.withResolvers()).promise;
  }

  addLine(line: string, isEvent: boolean): void {
    this.sealDelta();
    this.records.push(line);
    if (isEvent) this.events.push(line);
  }

  sealDelta(): void {
    const { delta } = this;
    if (!delta) return;
    this.delta = undefined;
    this.addLine(JSON.stringify(delta), true);
  }

  findMark(name: string): string | undefined {
    return this.extras.marks?.findLast((mark) => mark[0] === name)?.[1];
  }

  resolve(): void {
    this.#stored?.resolve();
  }

  reject(error: Error): void {
    this.#stored?.reject(error);
  }
}
