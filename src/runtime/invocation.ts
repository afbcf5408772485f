import type { Caller } from "../protocol/contract.js";
import { STOPPED } from "../protocol/errors.js";
import { flat } from "../protocol/flat.js";
import type { Metered } from "../protocol/models.js";
import type { RunConfig } from "../protocol/run-config.js";

/** The handler call in progress, or the last one: whose it is, and whether it was stopped. */
export class Invocation {
  stopped = false;
  runConfig: RunConfig = {};
  readonly modelCalls: (Metered & { alias: string })[] = [];
  #controller: AbortController | undefined;
  #messageCount = 0;

  constructor(
    private readonly id: string,
    readonly caller: Caller,
  ) {}

  /** Made on first use, as most turns never look at it. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      if (this.stopped) this.stop();
    }
    return this.#controller.signal;
  }

  stop(): void {
    this.stopped = true;
    this.#controller?.abort(new DOMException(STOPPED.message, STOPPED.name));
  }

  nextMessageId(): string {
    return flat(this.id, "-m", ++this.#messageCount);
  }
}
