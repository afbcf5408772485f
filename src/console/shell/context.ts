import { createContext, use } from "react";
import type { AgentSummary } from "../../client/index.js";
import type { OperatorClient } from "../../operator/index.js";

export interface Shell {
  client: OperatorClient;
  agents: AgentSummary[];
  /** The one that the address names, or else the last one used. Undefined if there are none. */
  agentId: string | undefined;
  /** Loads the sidebar's lists again, after a change to what they show. */
  refresh: () => void;
  openMenu: () => void;
}

export const ShellContext = createContext<Shell | undefined>(undefined);

export function useShell(): Shell {
  return use(ShellContext)!;
}
