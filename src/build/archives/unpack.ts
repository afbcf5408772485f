/** Reads a tar.gz that nobody has vouched for. It writes nothing, and keeps only what is asked for. */
import { createGunzip } from "node:zlib";
import { Parser, type ReadEntry } from "tar";
import { BuildError } from "../build-error.js";

const MB = 2 ** 20;
const MAX_PACKED_BYTES = 64 * MB;
const MAX_UNPACKED_BYTES = 256 * MB;
const MAX_ENTRIES = 50_000;
const MAX_PATH_LENGTH = 1024;

const ADVICE = "Run dormer build, and deploy the agent.tar.gz that it makes.";
const TOO_LARGE = `The archive unpacks to more than ${MAX_UNPACKED_BYTES / MB} MB. ${ADVICE}`;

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
    await readTar(bytes, (entry) => reader.read(entry));
  } catch (error) {
    if (error instanceof BuildError) throw error;
    throw new BuildError(`This is not a whole tar.gz (${(error as Error).message}). ${ADVICE}`);
  }
  return reader.files();
}

async function readTar(bytes: Uint8Array, onEntry: (entry: ReadEntry) => void): Promise<void> {
  // The parser would decompress a second layer by itself, out of reach of the limit below.
  const parser = new Parser({ strict: true, brotli: false, zstd: false });
  // Its events come from within `write` and `end`, so what they throw is caught by our caller.
  parser.on("entry", onEntry).on("ignoredEntry", onEntry);
  parser.on("error", (error: Error) => {
    throw error;
  });

  let size = 0;
  let hasEnded = false;
  parser.on("eof", () => (hasEnded = true));
  for await (const chunk of createGunzip({ chunkSize: MB / 4 }).end(
    bytes,
  ) as AsyncIterable<Buffer>) {
    if (size === 0 && chunk[0] === 0x1f) throw new Error("it is compressed twice");
    size += chunk.length;
    if (size > MAX_UNPACKED_BYTES) throw new BuildError(TOO_LARGE);
    // The parser would pile up whatever follows the end.
    if (!hasEnded) parser.write(chunk);
  }
  parser.end();
}

class EntryReader {
  readonly #files: ArchiveFiles = new Map();
  /** The first part of each file's path, or "" for a file that is in no folder. */
  readonly #tops = new Set<string>();
  #count = 0;

  constructor(private readonly isWanted: Filter) {}

  read(entry: ReadEntry): void {
    if (++this.#count > MAX_ENTRIES) {
      throw new BuildError(`The archive has more than ${MAX_ENTRIES} entries. ${ADVICE}`);
    }
    if (entry.size > MAX_UNPACKED_BYTES) throw new BuildError(TOO_LARGE);
    const name = plainPath(entry.path);
    if (entry.type !== "Directory" && !IGNORED.test(name)) this.#readFile(name, entry);
    entry.resume();
  }

  files(): ArchiveFiles {
    const [top = ""] = this.#tops.size === 1 ? this.#tops : [];
    return new Map([...this.#files].map(([name, bytes]) => [name.slice(top.length), bytes]));
  }

  #readFile(name: string, entry: ReadEntry): void {
    if (entry.type !== "File") {
      throw refusal(name, `is not a file or a folder, but of the type ${entry.type}`);
    }
    this.#tops.add(name.slice(0, name.indexOf("/") + 1));
    if (!this.isWanted(name, entry.size)) return;
    const contents = Buffer.alloc(entry.size);
    let filled = 0;
    entry.on("data", (chunk) => (filled += chunk.copy(contents, filled)));
    this.#files.set(name, contents);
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
