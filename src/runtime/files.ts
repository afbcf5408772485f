import type { Attachment } from "../protocol/resources.js";
import type { Files } from "../sdk/context.js";
import { encodeContent, fromBase64 } from "./bytes.js";
import type { Effects } from "./effects.js";

export function createFiles(effects: Effects): Files {
  return {
    read: async (file) =>
      fromBase64(await effects.call({ kind: "file.read", contentId: idOfFile(file) })),
    async write(name, content, options) {
      const data = encodeContent(content, "files.write");
      const contentType = options?.contentType;
      return effects.call({ kind: "file.write", name, data, contentType });
    },
  };
}

export function idOfFile(file: Attachment | string): string {
  const id: unknown = typeof file === "string" ? file : file?.id;
  if (typeof id === "string") return id;
  throw new TypeError("Pass one of input.attachments, the result of files.write, or a file's id.");
}
