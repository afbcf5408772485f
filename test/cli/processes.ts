/** Runs the built CLI as a user does. Whatever is still running is killed after each test. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { scratchFolder } from "../support/server.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const MAIN = `${ROOT}dist/cli/main.js`;

/** Without settings for Dormer and for colours, and without the tools that npm puts on the PATH. */
const cleanEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(DORMER_|FORCE_COLOR|NO_COLOR)/.test(name)),
);
cleanEnv.PATH = cleanEnv.PATH.split(":")
  .filter((folder) => !folder.includes("node_modules"))
  .join(":");

/** Standard input stays open unless `input` is given. */
export function launch(command, args, { cwd = scratchFolder(), env = {}, input = undefined } = {}) {
  const child = spawn(command, args, { cwd, env: { ...cleanEnv, ...env }, detached: true });
  const closed = once(child, "close");
  let isOver = false;
  const running = {
    child,
    cwd,
    stdout: "",
    stderr: "",
    /** Both streams, in the order that they arrived. */
    output: "",
    exit: closed.then(([code]) => {
      isOver = true;
      return { code, stdout: running.stdout, stderr: running.stderr };
    }),
    /** As a terminal does, it signals the process and all that it started. */
    signalGroup: (signal) => process.kill(-child.pid, signal),
    type: (line) => child.stdin.write(`${line}\n`),
    waitFor: (text) => expect.poll(() => running.output, { interval: 20 }).toMatch(text),
    /** Does something, and waits for this text in the output that follows. */
    async after(action, text) {
      const from = running.output.length;
      await action();
      await expect.poll(() => running.output.slice(from), { interval: 20 }).toMatch(text);
      return running.output.slice(from);
    },
  };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      running[name] += text;
      running.output += text;
    });
  }
  if (input !== undefined) child.stdin.end(input);
  onTestFinished(async () => {
    if (!isOver) running.signalGroup("SIGKILL");
    await closed;
  });
  return running;
}

export function dormer(args, options = {}) {
  return launch(process.execPath, [MAIN, ...args], options);
}

/** Runs a line in a shell, as if it had been pasted. */
export function paste(line, options = {}) {
  return launch("sh", ["-c", line], options);
}

/** Waits until `dormer dev` is ready, however it was started. */
export async function whenReady(running) {
  await running.waitFor("Ctrl-C stops.");
  const [, url] = /ready at (\S+)/.exec(running.stdout);
  return Object.assign(running, { url });
}

export function startDev(folders, options = {}) {
  return whenReady(dormer(["dev", ...folders, "--port", "0"], options));
}

/** The line of some output that has this in it. */
export function lineWith(output, text) {
  return output
    .split("\n")
    .find((line) => line.includes(text))
    .trim();
}
