import type { Branch, Scope } from "../../client/index.js";

export interface PanelProps {
  scope: Scope;
  branches: Branch[] | undefined;
  /** Changes with each new message, and as a turn starts, waits and ends. */
  revision: string;
  isRunning: boolean;
}

/** How often a panel loads again while a turn runs. */
export const RUNNING_REFRESH_MS = 1000;
