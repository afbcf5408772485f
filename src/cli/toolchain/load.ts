import { existsSync, readFileSync, statSync } from "node:fs";
import path from "node:path";
import { buildAgent } from "../../build/build.js";
import { OUTPUT_FILES, fromOutputFiles } from "../../build/output.js";
import { type AgentBundle, BUNDLE_FILENAME } from "../../protocol/manifest.js";

/** From an agent's folder, a folder of built output or the bundle in it, or an archive. */
export async function loadBundle(source: string): Promise<AgentBundle> {
  if (path.basename(source) === BUNDLE_FILENAME) return readOutput(path.dirname(source));
  if (statSync(source, { throwIfNoEntry: false })?.isFile()) {
    const { readAgentArchive } = await import("../../build/archive.js");
    return readAgentArchive(readFileSync(source));
  }
  if (existsSync(path.join(source, BUNDLE_FILENAME))) return readOutput(source);
  return (await buildAgent(source)).bundle;
}

function readOutput(folder: string): AgentBundle {
  const names = OUTPUT_FILES.filter((name) => existsSync(path.join(folder, name)));
  return fromOutputFiles(
    new Map(names.map((name) => [name, readFileSync(path.join(folder, name))])),
  );
}
