const FLAGS = [
  // As for the processes in system/launch.ts, with twice the room. It saves a busy server 80 MB.
  "--max-semi-space-size=8",
  "--no-parallel-scavenge",
  // V8 may otherwise settle on a full collection twice a second, which costs a tenth of the turns.
  "--heap-growing-percent=100",
];

/**
 * V8 sizes its heap only as it starts, so the process is replaced by one with the flags, under the
 * same id. A Node with options of its own is left alone.
 */
export function applyHeapFlags(): void {
  const { execArgv, execPath, argv, env, channel, platform } = process;
  const hasOptions = execArgv.length > 0 || Boolean(env.NODE_OPTIONS);
  // A channel to a parent, such as a process manager, would not survive.
  if (platform === "win32" || hasOptions || channel) return;
  process.execve!(execPath, [execPath, ...FLAGS, ...argv.slice(1)], env);
}
