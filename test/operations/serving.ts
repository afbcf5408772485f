/** Runs `dormer serve` as an operator does. */
import { dormer } from "../cli/processes.js";

export const ADMIN_KEY = "the-admin-key";

export const bearer = (credential) => ({ authorization: `Bearer ${credential}` });

/** Resolves when it is ready. `lines()` parses its log. */
export async function startServe(args = [], { env = {}, ...options } = {}) {
  const running = dormer(["serve", ...args], {
    ...options,
    env: { DORMER_PORT: "0", DORMER_ADMIN_KEY: ADMIN_KEY, ...env },
  });
  await running.waitFor(/Dormer is ready.*\n|^error: /m);
  const lines = () =>
    running.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const url = lines().find((line) => line.url)?.url;
  if (!url) throw new Error(running.output);
  const stop = () => {
    running.child.kill("SIGTERM");
    return running.exit;
  };
  return Object.assign(running, { url, lines, stop });
}
