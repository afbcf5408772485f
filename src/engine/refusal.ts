import { StoreUnavailableError, isDiskFailure } from "../store/store.js";

export type RefusalCode =
  | "AgentNotFound"
  | "SessionNotFound"
  | "BranchNotFound"
  | "RunNotFound"
  | "ContentNotFound"
  | "VersionNotFound"
  | "VersionExists"
  | "AgentHasCode"
  | "SessionExists"
  | "BranchExists"
  | "ProtectedBranch"
  | "HasChildren"
  | "ForkMessageNotPresent"
  | "TooLarge"
  | "InvalidInput"
  | "UnhandledEvent"
  | "Forbidden"
  | "BranchRunActive"
  | "BranchRunNotActive"
  | "QueueFull"
  | "Overloaded"
  | "Unavailable";

/** A request that the engine turned down. Its message is meant for the caller. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    readonly code: RefusalCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Also the answer for another user's session, which must not be told from a missing one. */
export function sessionNotFound(sessionId: string): Refusal {
  return new Refusal("SessionNotFound", `There is no session "${sessionId}".`);
}

export function branchNotFound(sessionId: string, branchId: string): Refusal {
  return new Refusal("BranchNotFound", `Session "${sessionId}" has no branch "${branchId}".`);
}

/** What to tell the caller, if this error is the disk's or the database's doing. */
export function refusalForDisk(error: unknown): Refusal | undefined {
  if (error instanceof StoreUnavailableError) {
    const message = "The server's database is out of reach or full. Send this again later.";
    return new Refusal("Unavailable", message, { cause: error });
  }
  if (!isDiskFailure(error)) return undefined;
  const message = "The server could not save this: its disk may be full. Send it again later.";
  return new Refusal("Unavailable", message);
}

export function refusalFor(error: unknown): Refusal | undefined {
  return error instanceof Refusal ? error : refusalForDisk(error);
}

/** Whether the store or another node failed, so that the same call may work later. */
export function isOutage(error: unknown): boolean {
  return refusalFor(error)?.code === "Unavailable";
}

export function shuttingDown(): Refusal {
  return new Refusal("Unavailable", "The server is shutting down. Send this again in a moment.");
}
