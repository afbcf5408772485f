/** Reads a tar.gz that nobody has vouched for. It writes nothing, and keeps only what is asked for. */
import { createGunzip } from "node:zlib";
import { type ReadEntry, entries } from "tar";
import { BuildError } from "../build-error.js";

const MB = 2 ** 20;
const MAX_PACKED_BYTES = 64 * MB;
const MAX_UNPACKED_BYTES = 256 * MB;
const MAX_ENTRIES = 50_000;
const MAX_PATH_LENGTH = 1024;

const ADVICE = "Run dormer build, and deploy the agent.tar.gz that it makes.";
const TOO_LARGE = `The archive unpacks to more than ${MAX_UNPACKED_BYTES / MB} MB. ${ADVICE}`;

/** How gzip and Zstandard start. */
const COMPRESSED = /^(1f8b|28b52ffd)/;

/** The links that npm makes for commands, and the notes that macOS adds. No build reads them. */
const IGNORED = /(^|\/)(node_modules\/\.bin\/[^/]+|\._[^/]*|\.DS_Store)$/;

/** Files by their path, less the top folder if the archive has one. */
export type ArchiveFiles = Map<string, Buffer>;

/** It may also refuse the archive, by throwing a `BuildError`. */
type Filter = (name: string, size: number) => boolean;

/** Checks every entry, and gives the files that are wanted. */
export async function unpack(bytes: Uint8Array, isWanted: Filter): Promise<ArchiveFiles> {
  if (bytes.length > MAX_PACKED_BYTES) {
    throw new BuildError(`The archive is larger than ${MAX_PACKED_BYTES / MB} MB. ${ADVICE}`);
  }
  const reader = new EntryReader(isWanted);
  try {
    const tar = gunzip(bytes);
    // The reader stops at the last entry. What follows counts too, and ends in gzip's checksum.
    const leftOpen = { [Symbol.asyncIterator]: () => ({ next: () => tar.next() }) };
    for await (const entry of entries(leftOpen, { strict: true })) await reader.read(entry);
    while (!(await tar.next()).done);
  } catch (error) {
    if (error instanceof BuildError) throw error;
    throw new BuildError(`This is not a whole tar.gz (${(error as Error).message}). ${ADVICE}`);
  }
  return reader.files();
}

async function* gunzip(bytes: Uint8Array): AsyncGenerator<Buffer, void> {
  const chunks: AsyncIterable<Buffer> = createGunzip({ chunkSize: MB / 4 }).end(bytes);
  let size = 0;
  for await (const chunk of chunks) {
    // The tar reader would decompress a second layer by itself, out of reach of the limit.
    if (size === 0 && COMPRESSED.test(chunk.toString("hex", 0, 4))) {
      throw new Error("it is compressed twice");
    }
    size += chunk.length;
    if (size > MAX_UNPACKED_BYTES) throw new BuildError(TOO_LARGE);
    yield chunk;
  }
}

class EntryReader {
  readonly #files: ArchiveFiles = new Map();
  /** The first part of each file's path, or "" for a file that is in no folder. */
  readonly #tops = new Set<string>();
  #count = 0;

  constructor(private readonly isWanted: Filter) {}

  async read(entry: ReadEntry): Promise<void> {
    if (++this.#count > MAX_ENTRIES) {
      throw new BuildError(`The archive has more than ${MAX_ENTRIES} entries. ${ADVICE}`);
    }
    if (entry.size > MAX_UNPACKED_BYTES) throw new BuildError(TOO_LARGE);
    const name = plainPath(entry.path);
    if (entry.type !== "Directory" && !IGNORED.test(name)) await this.#readFile(name, entry);
  }

  files(): ArchiveFiles {
    const [top = ""] = this.#tops.size === 1 ? this.#tops : [];
    return new Map([...this.#files].map(([name, bytes]) => [name.slice(top.length), bytes]));
  }

  async #readFile(name: string, entry: ReadEntry): Promise<void> {
    if (entry.type !== "File") {
      throw refusal(name, `is not a file or a folder, but of the type ${entry.type}`);
    }
    this.#tops.add(name.slice(0, name.indexOf("/") + 1));
    if (!this.isWanted(name, entry.size)) return;
    this.#files.set(name, Buffer.from(await entry.arrayBuffer()));
  }
}

function plainPath(given: string): string {
  if (given.length > MAX_PATH_LENGTH) throw refusal(given.slice(0, 80), "has too long a path");
  const parts = given.split(/[/\\]/);
  if (/^([/\\]|[a-z]:)/i.test(given) || parts.includes("..")) {
    throw refusal(given, "is outside the archive");
  }
  return parts.filter((part) => part !== "" && part !== ".").join("/");
}

function refusal(name: string, problem: string): BuildError {
  return new BuildError(`The archive's entry ${JSON.stringify(name)} ${problem}. ${ADVICE}`);
}
