/** A branch's files. The log lists them; their bytes are kept once, by the branch that added them. */
import { contentTypeOf } from "../../effects/content-type.js";
import type { FileCall } from "../../protocol/effects.js";
import { type FilePart, READ_PART_BYTES } from "../../protocol/parts.js";
import type { Attachment } from "../../protocol/resources.js";
import type { ByteRange, Store } from "../../store/store.js";
import type { Branch } from "../branch.js";
import { idAt } from "../log/ids.js";
import type { StoredFile } from "../log/records.js";
import { Refusal } from "../refusal.js";

export const MAX_FILE_BYTES = 32 * 2 ** 20;
const MAX_FILES = 10_000;
const MAX_NAME_CHARS = 255;

export class Files {
  constructor(private readonly branch: Branch) {}

  add(givenName: string, givenType: string | undefined, bytes: Uint8Array): StoredFile {
    const { log, services } = this.branch;
    if (bytes.length > MAX_FILE_BYTES) {
      throw new Refusal("TooLarge", `A file may be ${MAX_FILE_BYTES} bytes at most.`);
    }
    if (log.ledger.files.size >= MAX_FILES) {
      throw new Refusal("TooLarge", `A branch may have ${MAX_FILES} files. Delete some first.`);
    }
    const name = cleanName(givenName);
    const file: StoredFile = {
      id: `${idAt(log.key, log.head.position)}-f`,
      name,
      contentType: contentTypeOf(name, givenType),
      sizeBytes: bytes.length,
      createdAt: services.clock.now(),
      owner: log.key,
    };
    log.append(["file", file]);
    (log.batch.extras.blobs ??= []).push([file.id, bytes]);
    log.flush();
    return file;
  }

  writeFromAgent({
    name,
    contentType,
    data,
  }: Extract<FileCall, { kind: "file.write" }>): Attachment {
    return toAttachment(this.add(name, contentType, Buffer.from(data, "base64")));
  }

  find(id: string): StoredFile | undefined {
    return this.branch.log.ledger.files.get(id);
  }

  require(id: string): StoredFile {
    const file = this.find(id);
    if (file) return file;
    throw fileNotFound(id);
  }

  async read(id: string, range?: ByteRange): Promise<{ file: StoredFile; bytes: Uint8Array }> {
    const { log, services } = this.branch;
    const file = this.require(id);
    await log.flushed();
    return { file, bytes: await readFileBytes(services.store, file, range) };
  }

  async readPart(id: string, start: number): Promise<FilePart> {
    const { file, bytes } = await this.read(id, { start, end: start + READ_PART_BYTES });
    return { data: Buffer.from(bytes).toString("base64"), sizeBytes: file.sizeBytes };
  }

  /** The bytes stay if they belong to the branch's source, or if a fork has inherited them. */
  remove(id: string, isInherited: boolean): void {
    const { log } = this.branch;
    const { owner } = this.require(id);
    log.append(["unfile", id]);
    if (owner === log.key && !isInherited) (log.batch.extras.removedBlobs ??= []).push(id);
  }
}

export async function readFileBytes(
  store: Store,
  { owner, id }: StoredFile,
  range?: ByteRange,
): Promise<Uint8Array> {
  const bytes = await store.readBlob(owner, id, range);
  if (!bytes) throw fileNotFound(id);
  return bytes;
}

export function cleanName(name: string): string {
  // Cut first: that may leave half a character, which no header can carry.
  return name.slice(-MAX_NAME_CHARS).replace(/[\p{Cc}\p{Cs}]/gu, "") || "upload";
}

export function toAttachment({ id, name, contentType, sizeBytes }: StoredFile): Attachment {
  return { id, name, contentType, sizeBytes };
}

function fileNotFound(id: string): Refusal {
  return new Refusal(
    "ContentNotFound",
    `This branch has no file "${id}". It may have been deleted.`,
  );
}
