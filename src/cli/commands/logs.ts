import { Command, InvalidArgumentError } from "commander";
import type { LogsOptions } from "../deploys/logs.js";
import { keyOption, urlOption } from "../options.js";

const MAX_LINES = 10_000;

function parseLimit(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_LINES) return Number(text);
  throw new InvalidArgumentError(`Give a number from 1 to ${MAX_LINES}.`);
}

export const logs = new Command("logs")
  .summary("print agents' console output and failures")
  .description("Print the latest console output and failures that a server has in memory.")
  .argument("[agent]", "only this agent's")
  .option("-f, --follow", "keep printing new lines, across restarts of the server")
  .option("--session <id>", "only this conversation's")
  .option("--limit <number>", "how many of the latest lines to start with", parseLimit, 100)
  .addOption(urlOption())
  .addOption(keyOption())
  .option("--json", "print each as a line of JSON")
  .action(async (agent: string | undefined, options: LogsOptions) => {
    const { runLogs } = await import("../deploys/logs.js");
    await runLogs(agent, options);
  });
