/** What an agent is told when its SQL fails: never a path or a stack. */
import type { SqlReply } from "../protocol/sql.js";

/** The call failed, and the cubby is as good as before. */
export class SqlError extends Error {}

/** The call failed, and the cubby's file can no longer be trusted. The log will rebuild it. */
export class CacheError extends Error {}

export class RemovedError extends CacheError {
  override message = "The server's cubby cache was removed while it was being opened. Try again.";
}

/** The cubby is at its size limit, or the disk is full. SQLite does not say which. */
export class FullError extends SqlError {}

export type Done = Extract<SqlReply, { status: "done" }>;

export function failure(message: string): Done {
  return { status: "done", error: { name: "SqlError", message } };
}

export function failureFrom(error: unknown): Done {
  const { syscall, code, message } = error as NodeJS.ErrnoException;
  if (syscall === undefined) return failure(message);
  return failure(
    `The server could not use its cubby cache (${code} on ${syscall}), so nothing was changed. ` +
      "Check the free space and permissions of its data folder.",
  );
}

/** Runs `work`, and adds to its error where it happened. */
export function at<Result>(place: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    (error as Error).message += ` (${place})`;
    throw error;
  }
}
