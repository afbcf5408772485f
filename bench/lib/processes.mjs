// Readings of processes (Linux). Any of them may end at any moment, even between two reads.
import fs from "node:fs";

const MS_PER_TICK = 10;
const CPU_SAMPLE_MS = 250;

export const sum = (values) => values.reduce((a, b) => a + b, 0);

/** What `read` returns, or undefined if the process or thread has gone. */
function unlessGone(read) {
  try {
    return read();
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return undefined;
    throw error;
  }
}

const proc = (pid, file) => unlessGone(() => fs.readFileSync(`/proc/${pid}/${file}`, "utf8"));

function statusField(pid, name) {
  return proc(pid, "status")?.match(new RegExp(`^${name}:\\s+(\\w+)`, "m"))?.[1];
}

/** A process and all its descendants. The kernel lists a child under the thread that made it. */
export function processTree(pid) {
  const threads = unlessGone(() => fs.readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((id) => proc(pid, `task/${id}/children`)?.match(/\d+/g) ?? []);
  return [pid, ...children.map(Number).flatMap(processTree)];
}

export const rssBytes = (pids) =>
  1024 * sum(pids.map((pid) => Number(statusField(pid, "VmRSS") ?? 0)));

export function isTracedOrGone(pid, tracerPid) {
  const state = statusField(pid, "State");
  const isGone = state === undefined || state === "Z";
  return isGone || statusField(pid, "TracerPid") === String(tracerPid);
}

/**
 * Counts the user plus system CPU time of the processes that `pids()` lists, until it is stopped.
 * One that ends keeps its last sample. Its parent's total for ended children would not do: the
 * time of a process that is orphaned, as one in a killed sandbox is, never gets there.
 */
export function cpuMeter(pids) {
  const ticksByProcess = new Map();
  function readMs() {
    for (const pid of pids()) {
      const fields = proc(pid, "stat")?.split(") ").pop().split(" ");
      if (!fields) continue;
      const [userTicks, systemTicks] = fields.slice(11, 13).map(Number);
      // With the start time, as a pid can be used again.
      ticksByProcess.set(`${pid} ${fields[19]}`, userTicks + systemTicks);
    }
    return MS_PER_TICK * sum([...ticksByProcess.values()]);
  }
  const timer = setInterval(readMs, CPU_SAMPLE_MS);
  return { readMs, stop: () => clearInterval(timer) };
}
