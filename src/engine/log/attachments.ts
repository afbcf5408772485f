/** How a file appears in a message. */
import { type AIContent, CONTENT_URI_PREFIX } from "../../protocol/content.js";
import type { Attachment } from "../../protocol/resources.js";

export function contentOfAttachment({ id, name, contentType, sizeBytes }: Attachment): AIContent {
  const uri = CONTENT_URI_PREFIX + id;
  return { $type: "uri", uri, mimeType: contentType, additionalProperties: { name, sizeBytes } };
}

export function attachmentOf(content: AIContent): Attachment | undefined {
  if (content.$type !== "uri" || !content.uri.startsWith(CONTENT_URI_PREFIX)) return undefined;
  const { name, sizeBytes } = content.additionalProperties as Pick<
    Attachment,
    "name" | "sizeBytes"
  >;
  return {
    id: content.uri.slice(CONTENT_URI_PREFIX.length),
    name,
    contentType: content.mimeType!,
    sizeBytes,
  };
}
