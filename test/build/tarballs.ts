import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { expect } from "vitest";
import { readAgentArchive } from "../../src/build/archive.js";
import { BuildError } from "../../src/build/build-error.js";

/** One entry, as blocks. `given` is its text, or the fields of its header. */
export function entry(path, given) {
  const contents = Buffer.from(typeof given === "string" ? given : "");
  const fields = typeof given === "string" ? {} : given;
  const header = Buffer.alloc(512);
  new Header({ path, type: "File", mode: 0o644, size: contents.length, ...fields }).encode(header);
  return Buffer.concat([header, contents, Buffer.alloc((512 - (contents.length % 512)) % 512)]);
}

export function tarball(files, top = "") {
  const entries = Object.entries(files).map(([path, given]) => entry(top + path, given));
  return gzipSync(Buffer.concat([...entries, Buffer.alloc(1024)]));
}

export async function refusalOf(bytes) {
  const error = await readAgentArchive(bytes).catch((error) => error);
  expect(error).toBeInstanceOf(BuildError);
  return error.message;
}
