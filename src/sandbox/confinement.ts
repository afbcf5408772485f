/** The arguments that make bubblewrap confine one command. */
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import {
  type Command,
  MAX_SANDBOX_FILE_BYTES,
  type SandboxLimits,
  WORKSPACE_PATH,
} from "../protocol/sandbox.js";
import { type View, bindReadOnly, mountsFor } from "./view.js";

const NOBODY = 65534;
const MAX_OPEN_FILES = 1024;
const SYSTEM_PROGRAMS = ["/usr/local/bin", "/usr/bin", "/bin"];

export class Confinement {
  /** The kernel does not count the processes of the machine's root, so its commands run as nobody. */
  readonly owner = isRealRoot() ? NOBODY : undefined;
  readonly #shell = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
  readonly #mounts: string[];
  readonly #environment: string[];

  constructor(
    private readonly bwrap: string,
    view: View,
  ) {
    this.#mounts = mountsFor(view);
    const programs = view.readOnly.map((folder) => path.join(folder, "bin")).filter(existsSync);
    const variables = {
      PATH: [...programs, ...SYSTEM_PROGRAMS].join(":"),
      HOME: "/tmp",
      LANG: "C.UTF-8",
    };
    this.#environment = Object.entries(variables).flatMap((pair) => ["--setenv", ...pair]);
  }

  argumentsFor(folder: string, command: Command, limits: SandboxLimits): string[] {
    const memoryBytes = limits.memoryMb * 2 ** 20;
    const scratch = ["--perms", "1777", "--size", String(memoryBytes / 4), "--tmpfs"];
    return [
      ...["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"],
      ...["--unshare-cgroup-try", "--hostname", "sandbox", "--die-with-parent", "--new-session"],
      ...["--cap-drop", "ALL", "--clearenv", ...this.#environment],
      ...["--proc", "/proc", "--dev", "/dev", ...scratch, "/dev/shm", ...scratch, "/tmp"],
      ...this.#mounts,
      ...["--bind", folder, WORKSPACE_PATH, "--chdir", WORKSPACE_PATH],
      ...this.#enterUserNamespace(),
      // Set inside the namespace, the limit on processes counts only this command's.
      ...["/usr/bin/prlimit", `--nproc=${limits.processes}`, `--data=${memoryBytes}`, "--core=0"],
      ...[`--fsize=${MAX_SANDBOX_FILE_BYTES}`, `--nofile=${MAX_OPEN_FILES}`, "--"],
      ...(typeof command === "string" ? [this.#shell, "-c", "--", command] : command),
    ];
  }

  /** With namespaces of its own, a command could mount file systems that no limit covers. */
  #enterUserNamespace(): string[] {
    const seal = ["--remount-ro", "/dev", "--remount-ro", "/"];
    const enter = ["--unshare-user", "--disable-userns"];
    if (this.owner === undefined) return [...seal, ...enter, "--"];

    // Only root can reach the folders to mount them. A second bubblewrap then runs as nobody.
    return [
      ...bindReadOnly(this.bwrap, this.bwrap),
      // It sets its own limit on namespaces here.
      ...["--bind", "/proc/sys/user", "/proc/sys/user"],
      ...[...seal, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--"],
      ...["/usr/bin/setpriv", `--reuid=${this.owner}`, `--regid=${this.owner}`, "--clear-groups"],
      ...["--inh-caps=-all", this.bwrap, ...enter, "--dev-bind", "/", "/"],
      ...["--chdir", WORKSPACE_PATH, "--"],
    ];
  }
}

/** Root in a rootless container is an ordinary user to the kernel. */
function isRealRoot(): boolean {
  return process.getuid!() === 0 && /^\s*0\s+0\s/.test(readFileSync("/proc/self/uid_map", "utf8"));
}
