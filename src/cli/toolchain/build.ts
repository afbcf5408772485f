/** `dormer build`: writes an agent's bundle, source map and manifest, and an archive of the three. */
import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import path from "node:path";
import { FOLDER_MARKS } from "../../build/agent-files.js";
import { toArchive } from "../../build/archives/pack.js";
import { buildAgent } from "../../build/build.js";
import { toOutputFiles } from "../../build/output.js";
import { shownPath } from "../../build/shown-path.js";
import { formatBytes, printJson, printTable, withProgress } from "../output.js";
import { printLine } from "../terminal.js";

const ARCHIVE_FILE = "agent.tar.gz";

export interface BuildOptions {
  out?: string;
  json?: boolean;
}

export async function runBuild(folder: string, options: BuildOptions): Promise<void> {
  const { out = path.join(folder, "dist") } = options;
  // A later deploy of that folder would take the old output for the agent.
  if (FOLDER_MARKS.some((name) => existsSync(path.join(out, name)))) {
    throw new Error(`${shownPath(out)} holds a project. Give --out a folder of its own.`);
  }
  const { bundle } = await withProgress(`Building ${folder}`, buildAgent(folder));
  const outputs = { ...toOutputFiles(bundle), [ARCHIVE_FILE]: toArchive(bundle) };

  await mkdir(out, { recursive: true });
  const files = [];
  for (const [name, contents] of Object.entries(outputs)) {
    await writeFile(path.join(out, name), contents);
    files.push({ path: shownPath(out, name), sizeBytes: Buffer.byteLength(contents) });
  }

  const { id, version } = bundle.manifest;
  if (options.json) return printJson({ id, version, files });
  printLine(process.stdout, `Built ${id} ${version}`, "green");
  printTable(files.map((file) => [`  ${file.path}`, formatBytes(file.sizeBytes)]));
}
