import { existsSync } from "node:fs";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { WriteEntry, create } from "tar";
import { OWN_FOLDER, ownManifest } from "../installation.js";

/** This Dormer as a tarball for npm. `npm pack` would try to compile it, with no sources to hand. */
export function packSelf(): Promise<Buffer> {
  const { files } = ownManifest;
  const entries = ["README.md", "LICENSE", ...files].filter((entry) =>
    existsSync(path.join(OWN_FOLDER, entry)),
  );
  const filter = (entry: string): boolean => !files.includes(`!${entry}`);
  const options = { cwd: OWN_FOLDER, prefix: "package", gzip: true, portable: true, filter };
  // npm would warn of the scripts that build it, and ask for each to be approved.
  const manifest = JSON.stringify({ ...ownManifest, scripts: undefined }, null, 2);
  const manifestEntry = new WriteEntry({ path: "package.json", mode: 0o644 }, manifest);
  return buffer(create(options, [manifestEntry, ...entries]));
}
