/** What a server has opened so far. It is closed once, in reverse, even if one step fails. */
export class Closers {
  readonly #steps: (() => Promise<void>)[] = [];
  #closing: Promise<void> | undefined;

  add(step: () => Promise<void>): void {
    this.#steps.push(step);
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#steps.reduceRight(
      (earlier: Promise<void>, step) => earlier.finally(step),
      Promise.resolve(),
    ));
  }
}
