import { useEffect, useMemo, useState, useSyncExternalStore } from "react";
import { MAIN_BRANCH } from "../client/http/paths.js";
import type { JsonObject } from "../protocol/json.js";
import { AgentStore } from "./agent-store.js";
import type { AgentActions, AgentSnapshot, UseAgentOptions } from "./types.js";

export type UseAgentResult<State = JsonObject> = AgentSnapshot<State> & AgentActions;

/** Follows a conversation for as long as the component is mounted. On a server it does nothing. */
export function useAgent<State = JsonObject>(options: UseAgentOptions): UseAgentResult<State> {
  const store = useStore<State>(options);
  const { branchId = MAIN_BRANCH } = options;
  useEffect(() => store.mount(), [store]);
  useEffect(() => store.follow(branchId), [store, branchId]);
  const snapshot = useSyncExternalStore(store.subscribe, store.getSnapshot, store.getSnapshot);
  return useMemo(() => ({ ...snapshot, ...store.actions }), [snapshot, store]);
}

/** A page that passes back the id of the session that it has just started keeps its store. */
function useStore<State>(options: UseAgentOptions): AgentStore<State> {
  const { client, agentId, sessionId } = options;
  const [held, setHeld] = useState(() => ({ store: new AgentStore<State>(options), sessionId }));
  const isSameAgent =
    held.store.options.client === client && held.store.options.agentId === agentId;
  if (isSameAgent && held.sessionId === sessionId) return held.store;

  const isSameSession = isSameAgent && held.store.getSnapshot().sessionId === sessionId;
  const store = isSameSession ? held.store : new AgentStore<State>(options);
  setHeld({ store, sessionId });
  return store;
}
