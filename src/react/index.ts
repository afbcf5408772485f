/** `dormer/react`: a conversation as React state. */
export type { AgentActions, AgentSnapshot, Sent, UseAgentOptions } from "./types.js";
export { type UseAgentResult, useAgent } from "./use-agent.js";
