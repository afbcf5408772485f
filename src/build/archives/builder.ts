/** Builds a source archive in a process of its own, so that no source can stall or fill the server. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import type { AgentBundle } from "../../protocol/manifest.js";
import { boundedNodeCommand, packagePath } from "../../system/launch.js";
import { BuildError } from "../build-error.js";

const MAIN = packagePath("dist/build/archives/builder-main.js");
const MEMORY_MB = 512;
const TIMEOUT_SECONDS = 60;

export type BuilderReply = { bundle: AgentBundle } | { problem: string };

export async function buildInChild(archive: Uint8Array): Promise<AgentBundle> {
  const folder = await mkdtemp(path.join(tmpdir(), "dormer-build-"));
  try {
    const reply = await runBuilder(archive, folder);
    if ("problem" in reply) throw new BuildError(reply.problem);
    return reply.bundle;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function runBuilder(archive: Uint8Array, cwd: string): Promise<BuilderReply> {
  const [program, ...args] = boundedNodeCommand(MEMORY_MB, [MAIN]);
  const child = spawn(program!, args, {
    cwd,
    // The executor's launcher looks for bubblewrap there.
    env: { PATH: process.env.PATH },
    stdio: ["pipe", "pipe", "ignore"],
    detached: true,
  });
  await once(child, "spawn");
  // The whole group, because esbuild is a process too.
  const timer = setTimeout(() => process.kill(-child.pid!, "SIGKILL"), TIMEOUT_SECONDS * 1000);
  child.on("exit", () => clearTimeout(timer));
  // A broken pipe means that the process has gone, which its exit reports.
  child.stdin.on("error", () => {}).end(archive);

  const [output] = await Promise.all([text(child.stdout), once(child, "close")]).finally(() =>
    clearTimeout(timer),
  );
  if (child.exitCode === 0) return JSON.parse(output) as BuilderReply;
  return {
    problem:
      `The archive did not build within ${TIMEOUT_SECONDS} s and ${MEMORY_MB} MB. ` +
      "Run dormer build, and deploy the agent.tar.gz that it makes.",
  };
}
