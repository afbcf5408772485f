import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { promisify } from "node:util";

/**
 * Node's own `rm` gives up on locked folders and on very deep ones, and a command can make both.
 * Neither of these programs follows a link that it comes across.
 */
export async function removeFolder(folder: string): Promise<void> {
  if (!existsSync(folder)) return;
  const script = 'rm -rf "$1" 2>/dev/null || { chmod -R u+rwX "$1"; rm -rf "$1"; }';
  await promisify(execFile)("/bin/sh", ["-c", script, "sh", folder], { env: {} });
}
