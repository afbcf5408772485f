/** Builds the command that starts an executor, as tightly confined as this machine allows. */
import { spawnSync } from "node:child_process";
import path from "node:path";
import { boundedNodeCommand, packagePath } from "../system/launch.js";

const MAIN = packagePath("dist/executor/main.js");
const READABLE = ["package.json", "dist"].map(packagePath);

const NODE_LIBRARIES = path.resolve(process.execPath, "../../lib");

/** Where programs and their libraries are. Node's own prefix holds them on conda and the like. */
const SYSTEM_PATHS = [
  "/usr",
  "/lib",
  "/lib64",
  "/etc/ld.so.cache",
  "/nix/store",
  NODE_LIBRARIES,
  process.execPath,
];

const SETPRIV = "/usr/bin/setpriv";

let bubblewrap: string[] | undefined;
let wrapper: string[] | undefined;

/** The prefix that runs a command under bubblewrap, or none if it does not work here. */
export function bubblewrapPrefix(): string[] {
  if (bubblewrap) return bubblewrap;
  const found = spawnSync("/bin/sh", ["-c", "command -v bwrap"], { encoding: "utf8" });
  if (found.status !== 0) return (bubblewrap = []);
  const program = found.stdout.trim();
  const options = [
    ...["--unshare-all", "--die-with-parent", "--new-session", "--clearenv"],
    ...["--cap-drop", "ALL", "--chdir", "/"],
    ...[...SYSTEM_PATHS, ...READABLE].flatMap((source) => ["--ro-bind-try", source, source]),
    ...["--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/"],
  ];
  // Without /proc, a Node such as conda's must be told where its own libraries are.
  const working = [options, [...options, "--setenv", "LD_LIBRARY_PATH", NODE_LIBRARIES]].find(
    (candidate) => spawnSync(program, [...candidate, process.execPath, "-v"]).status === 0,
  );
  return (bubblewrap = working ? [program, ...working] : []);
}

export function executorCommand(memoryMb: number): string[] {
  const nodeArguments = [
    "--permission",
    ...READABLE.map((readable) => `--allow-fs-read=${readable}`),
    "--disallow-code-generation-from-strings",
    MAIN,
  ];
  return boundedNodeCommand(memoryMb, nodeArguments, (wrapper ??= chooseWrapper()));
}

/** An executor in an endless loop cannot notice that its server has died, so the kernel must. */
function chooseWrapper(): string[] {
  if (process.platform !== "linux") return [];
  if (bubblewrapPrefix().length > 0) return bubblewrapPrefix();
  const dieWithParent = ["--pdeathsig", "KILL"];
  const works = spawnSync(SETPRIV, [...dieWithParent, process.execPath, "-v"]).status === 0;
  return works ? [SETPRIV, ...dieWithParent] : [];
}
