#!/usr/bin/env node
/** The `dormer` command. A file in commands/ declares one command, and loads its code when run. */
import { Command } from "commander";
import { chat } from "./commands/chat.js";
import { config } from "./commands/config.js";
import { dev } from "./commands/dev.js";
import { init } from "./commands/init.js";
import { serve } from "./commands/serve.js";
import { commandLine, ownManifest } from "./installation.js";
import { printLine } from "./terminal.js";

const program = new Command("dormer")
  .description(ownManifest.description)
  .version(ownManifest.version)
  .showHelpAfterError(`Try: ${commandLine("--help")}`);

for (const command of [init, dev, serve, chat, config]) {
  program.addCommand(command.showHelpAfterError(`Try: ${commandLine(command.name(), "--help")}`));
}

// The reader has gone, as in `dormer chat | head -1`.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  printLine(process.stderr, `error: ${(error as Error).message}`, "red");
  process.exitCode = 1;
}

// A command may leave a retry or a read of standard input behind. Only its output is waited for.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))),
);
process.exit();
