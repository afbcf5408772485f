/** Finds out how this machine can confine a command. There is no way to run one unconfined. */
import { namedError } from "../protocol/errors.js";
import { DEFAULT_SANDBOX_LIMITS } from "../protocol/sandbox.js";
import { Bubblewrap, findBubblewrap } from "./bubblewrap.js";
import { Folder } from "./folder.js";
import type { Runner } from "./runner.js";
import { SimulatedShell, isSimulatedShellInstalled } from "./simulated.js";
import { supervise } from "./supervise.js";
import type { View } from "./view.js";

/** `scratch` is a folder that it may create, to try a command in. */
export async function chooseRunner(
  view: View,
  scratch: string,
  warn: (text: string) => void,
): Promise<Runner> {
  const program = findBubblewrap();
  const bubblewrap = program === undefined ? undefined : new Bubblewrap(program, view);
  const problem = bubblewrap
    ? await tryOut(bubblewrap, scratch).catch(({ code }: NodeJS.ErrnoException) => `${code}`)
    : "bwrap is not on the PATH";
  if (problem === undefined) return bubblewrap!;

  const situation = `Commands cannot run under bubblewrap (${problem}).`;
  const remedy = "On Linux, install bubblewrap 0.8 or later, and allow user namespaces.";
  if (!isSimulatedShellInstalled()) {
    const alternative = "Or, for a simulated shell: npm install just-bash";
    throw namedError("SandboxError", `${situation} ${remedy} ${alternative}`);
  }
  warn(`${situation} They run in a simulated shell, which has no real programs. ${remedy}`);
  return new SimulatedShell();
}

/** Resolves with what went wrong, if anything did. */
async function tryOut(runner: Runner, scratch: string): Promise<string | undefined> {
  const { exitCode, stderr } = await supervise(runner, new Folder(scratch, runner.owner).root, {
    command: "true",
    limits: DEFAULT_SANDBOX_LIMITS,
    signal: new AbortController().signal,
    onOutput() {},
  });
  return exitCode === 0 ? undefined : stderr.trim() || `it ended with ${exitCode}`;
}
