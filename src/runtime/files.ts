import type { Attachment } from "../protocol/resources.js";
import type { Files } from "../sdk/context.js";
import { fromBase64, isBytes, toBase64 } from "./bytes.js";
import type { Effects } from "./effects.js";

export function createFiles(effects: Effects): Files {
  return {
    read: async (file) =>
      fromBase64(await effects.call({ kind: "file.read", contentId: idOfFile(file) })),
    async write(name, content, options) {
      const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
      if (!isBytes(bytes)) throw new TypeError("files.write takes a string or a Uint8Array.");
      const contentType = options?.contentType;
      return effects.call({ kind: "file.write", name, data: toBase64(bytes), contentType });
    },
  };
}

export function idOfFile(file: Attachment | string): string {
  const id: unknown = typeof file === "string" ? file : file?.id;
  if (typeof id === "string") return id;
  throw new TypeError("Pass one of input.attachments, the result of files.write, or a file's id.");
}
