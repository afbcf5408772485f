/** Checks of what this machine offers a server. They leave nothing behind. */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, open, rm, statfs } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import path from "node:path";
import { bubblewrapPrefix } from "../executor/confinement.js";
import type { Environment } from "../protocol/providers.js";
import { chooseRunner } from "../sandbox/choose-runner.js";
import { removeFolder } from "../sandbox/remove-folder.js";
import { type View, createView } from "../sandbox/view.js";
import { lockFolder } from "../store/sqlite/folder-lock.js";
import { isOlder } from "../system/versions.js";
import { type Finding, fault, ok, warning } from "./findings.js";
import { INSTALL_LITESTREAM, litestream } from "./replication/litestream.js";
import { Replica } from "./replication/replica.js";

const OLDEST_LITESTREAM = "0.5.10";
const LITTLE_SPACE_GB = 1;
const SYNCS = 9;
const SLOW_SYNC_MS = 20;

/** The command has already refused a Node that is too old. */
export function describeNode(): Finding {
  return ok("node", `Node ${process.versions.node}, with SQLite ${process.versions.sqlite}`);
}

export function checkBubblewrap(): Finding {
  if (bubblewrapPrefix().length > 0) return ok("bubblewrap", "It confines agents.");
  return warning(
    "bubblewrap",
    "Agents run without bubblewrap, so only Node's own checks confine them.",
    "Deploy only code that you trust, or install bubblewrap and allow user namespaces (Linux).",
  );
}

/** Runs a command as a sandbox would. Only some agents need one, so its lack is a warning. */
export async function checkSandbox(readOnly: string[], data: string): Promise<Finding> {
  let view: View;
  try {
    view = createView(readOnly, data);
  } catch (error) {
    return fault("sandbox", (error as Error).message, "Check --sandbox-folders.");
  }
  const scratch = await mkdtemp(path.join(tmpdir(), "dormer-doctor-"));
  let finding = ok("sandbox", "A command ran under bubblewrap.");
  try {
    await chooseRunner(view, path.join(scratch, "workspace"), (text) => {
      finding = warning("sandbox", "Sandboxes have only a simulated shell.", text);
    });
    return finding;
  } catch (error) {
    return warning("sandbox", "Sandboxes cannot run commands.", (error as Error).message);
  } finally {
    await removeFolder(scratch);
  }
}

/** A folder that is not there yet is judged by the one that it would be made in. */
export async function checkDataFolder(data: string): Promise<Finding[]> {
  let folder = path.resolve(data);
  while (!existsSync(folder)) folder = path.dirname(folder);
  let syncMs: number;
  try {
    syncMs = await medianSyncMs(folder);
  } catch (error) {
    const detail = `${data} cannot be written (${(error as NodeJS.ErrnoException).code}).`;
    return [fault("data", detail, "Give this user access to it, or name another with --data.")];
  }
  const { bavail, bsize } = await statfs(folder);
  const freeGb = (bavail * bsize) / 1e9;
  const space = `${freeGb.toFixed(1)} GB is free.`;
  const sync = `A sync takes ${syncMs.toFixed(1)} ms.`;
  return [
    ok("data", `${path.resolve(data)} can be written.`),
    freeGb < LITTLE_SPACE_GB
      ? warning("space", space, "Free some. On a full disk the server refuses new work.")
      : ok("space", space),
    syncMs > SLOW_SYNC_MS
      ? warning("sync", sync, "Every turn waits for one. Put --data on a local SSD.")
      : ok("sync", sync),
  ];
}

async function medianSyncMs(folder: string): Promise<number> {
  const scratch = await mkdtemp(path.join(folder, ".dormer-doctor-"));
  try {
    const file = await open(path.join(scratch, "probe"), "w");
    const times: number[] = [];
    while (times.length < SYNCS) {
      await file.write(Buffer.alloc(8192));
      const startedAt = performance.now();
      await file.sync();
      times.push(performance.now() - startedAt);
    }
    await file.close();
    return times.sort((a, b) => a - b)[SYNCS >> 1]!;
  } finally {
    await rm(scratch, { recursive: true });
  }
}

export function checkLock(data: string): Finding {
  try {
    if (existsSync(path.join(data, "dormer.lock"))) lockFolder(data)();
    return ok("lock", "No server is using the data folder.");
  } catch (error) {
    return warning("lock", "The data folder cannot be locked.", (error as Error).message);
  }
}

export async function checkPort(
  host: string,
  port: number,
  { isServerRunning }: { isServerRunning: boolean },
): Promise<Finding> {
  const server = createServer();
  try {
    await once(server.listen({ host, port }), "listening");
    server.close();
    return ok("port", `Port ${port} is free on ${host}.`);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== "EADDRINUSE") {
      return fault(
        "port",
        `Cannot listen on ${host}:${port} (${code}).`,
        "Check --host and --port.",
      );
    }
    const remedy = "Stop what uses it, or choose another with --port.";
    return (isServerRunning ? warning : fault)("port", `Port ${port} is in use.`, remedy);
  }
}

export async function checkReplication(
  url: string | undefined,
  data: string,
  env: Environment,
): Promise<Finding[]> {
  const printed = await litestream(["version"], env).catch(() => undefined);
  const version = printed?.trim().replace(/^v/, "");
  const detail = version ? `Litestream ${version}` : "Litestream is not installed.";
  if (!url) return [ok("litestream", version ? detail : `${detail} Only --replica needs it.`)];
  if (!version || (/^\d/.test(version) && isOlder(version, OLDEST_LITESTREAM))) {
    return [fault("litestream", detail, INSTALL_LITESTREAM)];
  }
  const findings = [ok("litestream", detail), await checkReplica(url, data, env)];
  if (env.DORMER_SECRET) return findings;
  const problem = "With a replica and no DORMER_SECRET, no secret can be stored.";
  const remedy =
    "Set it to the text of secret.key in the data folder, or if new: openssl rand -hex 32";
  return [...findings, warning("secret", problem, remedy)];
}

async function checkReplica(url: string, data: string, env: Environment): Promise<Finding> {
  try {
    const replica = new Replica(url, data, env);
    const holds = (await replica.hasData()) ? "holds a backup" : "is empty";
    return ok("replica", `${replica.name} can be read, and ${holds}.`);
  } catch (error) {
    return fault("replica", "The replica cannot be used.", (error as Error).message);
  }
}
