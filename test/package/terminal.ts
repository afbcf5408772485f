/** A real terminal: a shell in a tmux server of its own, which ends with the test. */
import { execFileSync } from "node:child_process";
import path from "node:path";
import { expect, onTestFinished } from "vitest";
import { scratchFolder } from "../support/server.js";

export function openTerminal(cwd) {
  const socket = path.join(scratchFolder(), "tmux");
  const tmux = (...args) =>
    execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...args], { encoding: "utf8" });
  tmux("new-session", "-d", "-x", "100", "-y", "60", "-c", cwd, "env PS1='$ ' sh");
  onTestFinished(() => void tmux("kill-server"));

  const screen = () => tmux("capture-pane", "-p").trimEnd();
  return {
    screen,
    /** Each is a key's name, such as `Enter` or `C-c`, or else text. */
    press: (...keys) => void tmux("send-keys", ...keys),
    /** Waits until this is the last thing on the screen. */
    endsWith: (text) => expect.poll(() => screen().slice(-text.length)).toBe(text),
    shows: (text) => expect.poll(screen).toMatch(text),
  };
}
