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

export function shuttingDown(): Refusal {
  return new Refusal("Unavailable", "The server is shutting down. Send this again in a moment.");
}
