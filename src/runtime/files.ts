import type { FilePart } from "../protocol/parts.js";
import type { Attachment } from "../protocol/resources.js";
import type { Files } from "../sdk/context.js";
import { copyContent, receiveContent, sendContent } from "./content.js";
import type { Effects } from "./effects.js";

export function createFiles(effects: Effects): Files {
  return {
    async read(file) {
      const contentId = idOfFile(file);
      const readFrom = (offset: number): Promise<FilePart> =>
        effects.call({ kind: "file.read", contentId, offset });
      return receiveContent(await readFrom(0), readFrom);
    },
    async write(name, content, options) {
      const contentType = options?.contentType;
      const sent = await sendContent(effects, copyContent(content, "files.write"));
      return effects.call({ kind: "file.write", name, ...sent, contentType });
    },
  };
}

export function idOfFile(file: Attachment | string): string {
  const id: unknown = typeof file === "string" ? file : file?.id;
  if (typeof id === "string") return id;
  throw new TypeError("Pass one of input.attachments, the result of files.write, or a file's id.");
}
