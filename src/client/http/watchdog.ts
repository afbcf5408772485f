import { HEARTBEAT_MS } from "../../protocol/frames.js";

const TICK_MS = HEARTBEAT_MS / 3;
/** Ticks are counted, not time, so that a page which was frozen does not blame the network. */
const SILENT_TICKS = 6;

/** @internal Notices a request or a stream that has gone silent. */
export class Watchdog {
  /** Set it to 0 at each sign of life. */
  silentTicks = 0;
  readonly #timer: ReturnType<typeof setInterval>;

  constructor(onSilent: () => void) {
    this.#timer = setInterval(() => {
      if (++this.silentTicks === SILENT_TICKS) onSilent();
    }, TICK_MS);
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
