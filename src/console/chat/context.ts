import { createContext, use } from "react";
import type { Scope } from "../../client/index.js";
import type { OperatorClient } from "../../operator/index.js";

/** What a message needs of its chat. It changes only with the branch, so tokens do not touch it. */
export interface MessageContext {
  client: OperatorClient;
  scope: Scope;
  edit: (messageId: string, text: string) => Promise<void>;
  regenerate: (messageId: string) => Promise<void>;
}

export const ChatContext = createContext<MessageContext | undefined>(undefined);

export function useChat(): MessageContext {
  return use(ChatContext)!;
}
