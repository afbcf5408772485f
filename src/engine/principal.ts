import type { Caller } from "../protocol/contract.js";
import type { SessionRow } from "../store/store.js";

/** Whoever makes a request. */
export interface Principal {
  caller: Caller;
  /** Reaches every user's sessions, and decides reviews. */
  isOperator: boolean;
  /** An operator key that may do nothing but deploy. */
  onlyDeploys?: boolean;
  keyId?: string;
  /** The reviews that a user may decide. */
  roles?: string[];
  /** When the token stops counting. */
  expiresAt?: number;
}

/** No user's id starts with it, so none can own the sessions that an operator made. */
export const OPERATOR_ID_PREFIX = "operator:";

export const SYSTEM: Principal = {
  caller: { kind: "system", id: "dormer", claims: {} },
  isOperator: true,
};

/** For the routes that need no credentials. It owns nothing. */
export const ANONYMOUS: Principal = {
  caller: { kind: "user", id: "", claims: {} },
  isOperator: false,
};

export function mayReach({ caller, isOperator }: Principal, session: SessionRow): boolean {
  return isOperator || session.userId === caller.id;
}
