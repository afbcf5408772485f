/** One version of one sandbox, and how to read its files. */
import type { SandboxEntry } from "../../../client/index.js";
import type { OperatorClient } from "../../../operator/index.js";
import { formatBytes } from "../../lib/format.js";

const MAX_SHOWN_BYTES = 256 * 1024;

export interface Version {
  client: OperatorClient;
  sandbox: [sessionId: string, branchId: string, name: string];
  number: number;
}

/** A file's text, or else what to say in its place. */
export type Contents = { text: string } | { note: string };

export function listFolder(
  { client, sandbox, number }: Version,
  path: string,
): Promise<SandboxEntry[]> {
  return client.listSandboxFiles(...sandbox, { path, version: number });
}

export function readBytes({ client, sandbox, number }: Version, path: string): Promise<Blob> {
  return client.downloadSandboxFile(...sandbox, path, { version: number });
}

export async function readEntry(version: Version, entry: SandboxEntry): Promise<Contents> {
  if (entry.kind === "folder") return { note: "A folder." };
  if (entry.kind === "link") return { note: `A link to ${entry.target}` };
  const size = formatBytes(entry.size);
  if (entry.size > MAX_SHOWN_BYTES) return { note: `${size}, too large to show.` };
  const text = await (await readBytes(version, entry.path)).text();
  return text.includes("\0") ? { note: `${size}, not text.` } : { text };
}

export async function readPath(version: Version, path: string): Promise<Contents> {
  const siblings = await listFolder(version, path.split("/").slice(0, -1).join("/"));
  return readEntry(
    version,
    siblings.find((entry) => entry.path === path)!,
  );
}
