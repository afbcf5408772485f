/**
 * Tells whether a build's files have changed since it read them. It is polled, which works however
 * an editor saves, on any file system, and for files that do not exist yet.
 */
import { statSync } from "node:fs";

/** File systems round their times, some to two seconds. */
const TIME_SLACK_MS = 2000;

export class WatchedFiles {
  /** Each file's stamp from before the last build, where that is known. */
  #stamps = new Map<string, string | undefined>();
  #stampedAt = 0;

  get haveChanged(): boolean {
    for (const [file, stamp] of this.#stamps) if (look(file).stamp !== stamp) return true;
    return false;
  }

  /** Call it before a build, so that a save during the build counts as a change. */
  stamp(): void {
    this.#stampedAt = Date.now();
    for (const file of this.#stamps.keys()) this.#stamps.set(file, look(file).stamp);
  }

  /** Call it after a build. A new file that may have been saved meanwhile counts as changed. */
  replace(files: string[]): void {
    const stampIfOlder = (file: string): string | undefined => {
      const { stamp, changedAt } = look(file);
      return changedAt < this.#stampedAt - TIME_SLACK_MS ? stamp : undefined;
    };
    this.#stamps = new Map(
      files.map((file) => [file, this.#stamps.get(file) ?? stampIfOlder(file)]),
    );
  }
}

function look(file: string): { stamp: string; changedAt: number } {
  try {
    const { ino, size, ctimeMs } = statSync(file);
    return { stamp: `${ino} ${size} ${ctimeMs}`, changedAt: ctimeMs };
  } catch {
    return { stamp: "missing", changedAt: 0 };
  }
}
