import type { Branch, Scope } from "../../client/index.js";

export interface PanelProps {
  scope: Scope;
  branches: Branch[] | undefined;
  /** Changes with each new message, and as a turn starts, waits and ends. */
  revision: string;
  isInTurn: boolean;
}

/** How often a panel loads again while a turn is open. */
export const IN_TURN_REFRESH_MS = 1000;
