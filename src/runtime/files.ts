import type { FilePart } from "../protocol/effects.js";
import type { Attachment } from "../protocol/resources.js";
import type { Files } from "../sdk/context.js";
import { encodeContent, fromBase64 } from "./bytes.js";
import type { Effects } from "./effects.js";

export function createFiles(effects: Effects): Files {
  return {
    async read(file) {
      const contentId = idOfFile(file);
      let bytes: Uint8Array<ArrayBuffer> | undefined;
      let offset = 0;
      do {
        const part = await effects.call<FilePart>({ kind: "file.read", contentId, offset });
        const piece = fromBase64(part.data);
        (bytes ??= new Uint8Array(part.sizeBytes)).set(piece, offset);
        offset += piece.length;
      } while (offset < bytes.length);
      return bytes;
    },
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
