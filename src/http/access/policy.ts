/** Who may make a request. */
import type { IncomingMessage } from "node:http";
import type { Principal } from "../../engine/principal.js";
import { HttpError } from "../problem.js";
import type { Access } from "../routes/route.js";

export interface AccessPolicy {
  /**
   * Throws if the request comes from, or is addressed to, somewhere it must not. Returns whether
   * the page that sent it may use cookies.
   */
  checkOrigin(request: IncomingMessage): boolean;
  /** Throws if its credentials are missing or wrong. */
  authenticate(request: IncomingMessage): Promise<Principal>;
}

export function requireAccess(access: Access, { isOperator, onlyDeploys }: Principal): void {
  if (isOperator || access === "public" || access === "anyone") return;
  if (onlyDeploys && access !== "deployer") {
    throw new HttpError(403, "Forbidden", "This key may only deploy. Use a full operator key.");
  }
  if (!onlyDeploys && (access === "operator" || access === "deployer")) {
    throw new HttpError(403, "Forbidden", "This route needs an operator's key.");
  }
}
