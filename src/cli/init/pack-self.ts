import { existsSync } from "node:fs";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { create } from "tar";
import { OWN_FOLDER, ownManifest } from "../installation.js";

/** This Dormer as a tarball for npm. `npm pack` would try to compile it, with no sources to hand. */
export function packSelf(): Promise<Buffer> {
  const { files } = ownManifest;
  const entries = ["package.json", "README.md", "LICENSE", ...files].filter((entry) =>
    existsSync(path.join(OWN_FOLDER, entry)),
  );
  const filter = (entry: string): boolean => !files.includes(`!${entry}`);
  const options = { cwd: OWN_FOLDER, prefix: "package", gzip: true, portable: true, filter };
  return buffer(create(options, entries));
}
