import { constants } from "node:os";

/** Under npm, one Ctrl-C arrives twice: from the terminal, and again as npm passes it on. */
const ECHO_MS = 250;

export function onSignals(
  signals: NodeJS.Signals[],
  listener: (signal: NodeJS.Signals) => void,
): void {
  let lastAt = -Infinity;
  for (const signal of signals) {
    process.on(signal, () => {
      if (performance.now() - lastAt < ECHO_MS) return;
      lastAt = performance.now();
      listener(signal);
    });
  }
}

/** Resolves with the first SIGINT or SIGTERM. A second one ends the process at once. */
export function signalToStop(): Promise<NodeJS.Signals> {
  let isStopping = false;
  return new Promise((resolve) => {
    onSignals(["SIGINT", "SIGTERM"], (signal) => {
      if (isStopping) process.exit(exitCodeFor(signal));
      isStopping = true;
      resolve(signal);
    });
  });
}

/** What a shell reports for a program that this signal ended. */
export function exitCodeFor(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}
