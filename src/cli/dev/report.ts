/** Everything that `dormer dev` says. */
import type { LogLine } from "../../server/index.js";
import { commandLine, shellLine } from "../installation.js";
import { PROBLEM_STYLES, printEntry } from "../log-lines.js";
import { urlArguments } from "../options.js";
import { printLine } from "../terminal.js";

const { stdout, stderr } = process;

export function printReady(url: string, data: string, ids: string[]): void {
  const lines = [`Agents: ${ids.join(", ") || "none yet"}`, `Data:   ${data}`, ""];
  const [first] = ids;
  if (first !== undefined) {
    lines.push(
      `Open the console in a browser: ${url}/`,
      "",
      "Or chat from another terminal:",
      ...ids.map((id) => `  ${chatLine(url, id)}`),
      "",
      "Or send a message over HTTP, and read the session's events:",
      ...curlLines(url, first).map((line) => `  ${line}`),
      "",
    );
  }
  printLine(stdout, `Dormer is ready at ${url}`, "bold");
  printLine(stdout, [...lines, "Saving a file reloads its agent. Ctrl-C stops."].join("\n"));
}

export function printLoaded(url: string, id: string, earlierId: string | undefined): void {
  if (id === earlierId) return printLine(stdout, `Reloaded ${id}.`, "green");
  printLine(stdout, `Loaded ${id}. Chat with it: ${chatLine(url, id)}`, "green");
  if (earlierId === undefined) return;
  printLine(stdout, `${earlierId} keeps its last code, and its state, until the server stops.`);
}

export function printBroken(folder: string, problem: string, servingId: string | undefined): void {
  printLine(stderr, problem, "red");
  printLine(
    stderr,
    servingId === undefined
      ? `The agent in ${folder} is not running. It starts when you fix this.`
      : `${servingId} keeps running its earlier code until you fix this.`,
  );
}

export function printStopping(): void {
  printLine(stdout, "Stopping. Ctrl-C again stops at once; open turns resume at the next start.");
}

export function printLog(line: LogLine): void {
  printEntry(line.level in PROBLEM_STYLES ? stderr : stdout, line);
}

function chatLine(url: string, id: string): string {
  return commandLine("chat", id, ...urlArguments(url));
}

function curlLines(url: string, id: string): string[] {
  const branch = "sessions/demo/branches/main";
  const body = JSON.stringify({ type: "USER_TEXT_INPUT", text: "Hello" });
  const inputs = `${url}/agents/${id}/${branch}/inputs`;
  return [
    shellLine("curl", inputs, "-H", "content-type: application/json", "-d", body),
    shellLine("curl", `${url}/${branch}/events`),
  ];
}
