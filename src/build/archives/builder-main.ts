/** The builder process: unpacks the archive on its input into its empty folder, and builds that. */
import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { buildOn } from "../build.js";
import type { BuilderReply } from "./builder.js";
import { confinedTo } from "./confined-host.js";
import { unpack } from "./unpack.js";

/** What a build can read. Declaration files are much of a `node_modules`, and of no use here. */
const SOURCE_FILES = /(?<!\.d)\.([cm]?[jt]sx?|json|txt|sql)$|(^|\/)\.gitkeep$/i;

async function extract(): Promise<void> {
  const files = await unpack(await buffer(process.stdin), (name) => SOURCE_FILES.test(name));
  for (const [name, contents] of files) {
    mkdirSync(path.dirname(name), { recursive: true });
    writeFileSync(name, contents);
  }
}

async function build(folder: string): Promise<BuilderReply> {
  try {
    await extract();
    const { bundle } = await buildOn(confinedTo(folder), folder);
    return { bundle };
  } catch (error) {
    return { problem: (error as Error).message.replaceAll(folder + path.sep, "") };
  }
}

process.stdout.write(JSON.stringify(await build(process.cwd())));
