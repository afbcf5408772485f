/** An agent as one tar.gz, of built output or of source. Nothing in it runs in this process. */
import { type AgentBundle, BUNDLE_FILENAME } from "../protocol/manifest.js";
import { FOLDER_MARKS } from "./agent-files.js";
import { buildInChild } from "./archives/builder.js";
import { unpack } from "./archives/unpack.js";
import { BuildError } from "./build-error.js";
import { OUTPUT_FILES, fromOutputFiles } from "./output.js";

const TELLING_FILES = [...OUTPUT_FILES, ...FOLDER_MARKS];

/** Parsed JSON takes many times its own size. */
const MAX_JSON_MB = 8;
const MAX_CODE_MB = 32;

/** Whether a file may tell what the archive is. Nothing else is held in this process. */
function isTelling(name: string, size: number): boolean {
  if (!TELLING_FILES.includes(name.slice(name.indexOf("/") + 1))) return false;
  const limitMb = name.endsWith(".json") ? MAX_JSON_MB : MAX_CODE_MB;
  if (size <= limitMb * 2 ** 20) return true;
  throw new BuildError(`The archive's ${name} is larger than ${limitMb} MB. Make it smaller.`);
}

/** Rejects with a `BuildError` if the archive is at fault. */
export async function readAgentArchive(bytes: Uint8Array): Promise<AgentBundle> {
  const files = await unpack(bytes, isTelling);
  if (files.has(BUNDLE_FILENAME)) return fromOutputFiles(files);
  if (FOLDER_MARKS.some((name) => files.has(name))) {
    return buildInChild(bytes);
  }
  throw new BuildError(
    `The archive holds no agent. It needs package.json, dormer.config.ts or ${BUNDLE_FILENAME}, ` +
      "at its top or in its only folder.",
  );
}
