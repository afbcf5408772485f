import { createContext, use } from "react";
import type { AgentClient, Scope } from "../../client/index.js";

/** What a message needs of its chat. It changes only with the branch, so tokens do not touch it. */
export interface MessageContext {
  client: AgentClient;
  scope: Scope;
  edit: (messageId: string, text: string) => Promise<void>;
  regenerate: (messageId: string) => Promise<void>;
}

export const ChatContext = createContext<MessageContext | undefined>(undefined);

export function useChat(): MessageContext {
  return use(ChatContext)!;
}
