// Launching processes, ports, and readings of the disk (Linux).
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isTracedOrGone, sum } from "./processes.mjs";

export const HOST = "127.0.0.1";

const children = new Set();
export function killLaunched() {
  for (const child of children) child.kill("SIGKILL");
}
process.on("exit", killLaunched);

/** Starts a process with a clean environment, its output appended to `log`. */
export function launch(command, args, { cwd, log, env = {} }) {
  const out = fs.openSync(log, "a");
  const child = spawn(command, args, {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd, NODE_ENV: "production", DO_NOT_TRACK: "1", ...env },
    stdio: ["ignore", out, out],
  });
  fs.closeSync(out);
  children.add(child);
  const exited = new Promise((resolve) => child.once("close", resolve).once("error", resolve));
  void exited.then(() => children.delete(child));
  return {
    pid: child.pid,
    /** Resolves with its exit code. */
    exited,
    /** Polls `check` until it is truthy; fails early if the process exits. */
    async until(check, ms = 60_000) {
      const deadline = performance.now() + ms;
      while (!(await check().catch(() => false))) {
        if (!children.has(child)) throw new Error(`${path.basename(command)} exited; see ${log}`);
        if (performance.now() > deadline)
          throw new Error(`${path.basename(command)} not ready; see ${log}`);
        await sleep(10);
      }
    },
    /** SIGTERM, then SIGKILL if it is still running after `graceMs`. */
    async stop(graceMs = 30_000) {
      child.kill("SIGTERM");
      const timer = setTimeout(() => child.kill("SIGKILL"), graceMs);
      await exited;
      clearTimeout(timer);
    },
  };
}

export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

export async function listening(port) {
  const socket = net.connect(port, HOST);
  await once(socket, "connect");
  socket.destroy();
  return true;
}

export function withTimeout(promise, ms, what) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`${what} took more than ${ms} ms`)), ms);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** Bytes allocated on disk under `dir`. */
export const diskBytes = (dir) =>
  512 *
  sum(
    fs
      .readdirSync(dir, { recursive: true })
      .map((name) => fs.lstatSync(path.join(dir, name)).blocks),
  );

export function percentiles(samples) {
  const sorted = Float64Array.from(samples).sort();
  const at = (q) => sorted[Math.ceil(q * sorted.length) - 1];
  return { p50Ms: at(0.5), p99Ms: at(0.99) };
}

/** Latency of a 4 KiB write plus fdatasync, growing a file and then overwriting it. */
export function diskSyncLatency(dir, samples) {
  const file = path.join(dir, "sync-probe");
  const fd = fs.openSync(file, "w");
  const page = Buffer.alloc(4096, 1);
  const pass = () =>
    percentiles(
      Array.from({ length: samples }, (_, i) => {
        const start = performance.now();
        fs.writeSync(fd, page, 0, page.length, i * page.length);
        fs.fdatasyncSync(fd);
        return performance.now() - start;
      }),
    );
  const result = { append: pass(), overwrite: pass() };
  fs.closeSync(fd);
  fs.rmSync(file);
  return result;
}

/**
 * Runs `work` with strace attached to `pids` and to any process they start, holding each sync
 * call for `delayMs`; counts the calls.
 */
export async function traceSyncs(pids, { dir, delayMs }, work) {
  const output = path.join(dir, "strace.txt");
  const calls = "fsync,fdatasync";
  const args = [
    "-f",
    "-o",
    output,
    "-e",
    `trace=${calls}`,
    ...pids.flatMap((pid) => ["-p", String(pid)]),
  ];
  if (delayMs) args.push("-e", `inject=${calls}:delay_exit=${delayMs * 1000}`);
  const strace = launch("strace", args, { cwd: dir, log: path.join(dir, "strace.log") });
  try {
    await strace.until(async () => pids.every((pid) => isTracedOrGone(pid, strace.pid)));
    await sleep(300);
    await work();
  } finally {
    await strace.stop();
  }
  return fs.readFileSync(output, "utf8").match(/\bf(data)?sync\(/g)?.length ?? 0;
}
