import { fork } from "node:child_process";
import { once } from "node:events";
import { onTestFinished } from "vitest";

/**
 * Starts a server's script, and kills it after the test. Its SQL hosts outlive it for a moment, to
 * put their files away, so the test's folders can go only once they have let go of its stderr.
 */
export function forkServer(script, args = [], execArgv = []) {
  const child = fork(script, args, { execArgv, stdio: ["ignore", "inherit", "pipe", "ipc"] });
  child.stderr.on("data", (chunk) => process.stderr.write(chunk));
  const closed = once(child, "close");
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await closed;
  });
  return child;
}
