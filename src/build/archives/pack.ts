/** Packs built output as a tar.gz whose bytes follow from its files alone: it has no times, owners or host. */
// Node's zlib gives other bytes from one version or processor to the next.
import { gzipSync } from "fflate";
import { Header } from "tar";
import type { AgentBundle } from "../../protocol/manifest.js";
import { toOutputFiles } from "../output.js";

const BLOCK = 512;

export function toArchive(bundle: AgentBundle): Uint8Array {
  const blocks = Object.entries(toOutputFiles(bundle)).flatMap(([path, text]) => {
    const contents = Buffer.from(text);
    const size = contents.length;
    const header = Buffer.alloc(BLOCK);
    new Header({ path, size, type: "File", mode: 0o644, mtime: new Date(0) }).encode(header);
    return [header, contents, Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)]), { mtime: 0 });
}
