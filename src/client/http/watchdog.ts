import { HEARTBEAT_MS } from "../../protocol/frames.js";

const TICK_MS = HEARTBEAT_MS / 3;
/** Ticks are counted, not time, so that a page which was frozen does not blame the network. */
const SILENT_TICKS = 6;

export interface Watch {
  /** Set it to 0 at each sign of life. */
  silentTicks: number;
  onSilent(): void;
}

/** Notices requests and streams that have gone silent, with one timer for all of them. */
export class Watchdog {
  readonly #watches = new Set<Watch>();
  #timer: ReturnType<typeof setInterval> | undefined;

  watch(onSilent: () => void): Watch {
    const watch = { silentTicks: 0, onSilent };
    this.#watches.add(watch);
    if (this.#timer === undefined) {
      this.#timer = setInterval(() => this.#tick(), TICK_MS);
      // Node would otherwise stay alive for a tick after the last request.
      this.#timer.unref?.();
    }
    return watch;
  }

  forget(watch: Watch): void {
    this.#watches.delete(watch);
  }

  #tick(): void {
    for (const watch of this.#watches) {
      if (++watch.silentTicks === SILENT_TICKS) watch.onSilent();
    }
    if (this.#watches.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
