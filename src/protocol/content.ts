/** What messages and tool results are made of. */

export type Role = "system" | "user" | "assistant" | "tool";

export type AIContent = (
  | { $type: "text"; text: string }
  | { $type: "reasoning"; text: string; protectedData?: string }
  | {
      $type: "functionCall";
      callId: string;
      name: string;
      arguments?: Record<string, unknown>;
      informationalOnly?: boolean;
    }
  | { $type: "functionResult"; callId: string; result?: unknown }
  | { $type: "error"; message: string }
  | { $type: "uri"; uri: string; mimeType?: string }
  | {
      $type: "data" | "hpd:image" | "hpd:audio" | "hpd:video" | "hpd:document";
      mediaType: string;
      uri?: string;
      data?: string;
    }
) & { additionalProperties?: Record<string, unknown> };

export type ToolResultContent =
  | { type: "text"; text: string }
  | { type: "json"; value?: unknown }
  | {
      type: "binary";
      mimeType: string;
      data?: string;
      url?: string;
      id?: string;
      filename?: string;
    };

export interface BranchMessage {
  id: string;
  role: Role;
  contents: AIContent[];
  timestamp: string;
  authorName?: string;
}

/** A message refers to a file by a `uri` part: this prefix, and the file's `contentId`. */
export const CONTENT_URI_PREFIX = "hpd-content://";
