import type { Caller } from "../protocol/contract.js";
import type { SessionRow } from "../store/store.js";

/** Whoever makes a request. */
export interface Principal {
  caller: Caller;
  /** Reaches every user's sessions, and decides reviews. */
  isOperator: boolean;
}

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
