#!/usr/bin/env node
/** The `dormer` command. A file in commands/ declares one command, and loads its code when run. */
import { Command } from "commander";
import { agents } from "./commands/agents.js";
import { build } from "./commands/build.js";
import { chat } from "./commands/chat.js";
import { config } from "./commands/config.js";
import { deploy } from "./commands/deploy.js";
import { dev } from "./commands/dev.js";
import { doctor } from "./commands/doctor.js";
import { init } from "./commands/init.js";
import { inspect } from "./commands/inspect.js";
import { keys } from "./commands/keys.js";
import { logs } from "./commands/logs.js";
import { move } from "./commands/move.js";
import { rollback } from "./commands/rollback.js";
import { serve } from "./commands/serve.js";
import { token } from "./commands/token.js";
import { typegen } from "./commands/typegen.js";
import { commandLine, ownManifest, requireNode } from "./installation.js";
import { printLine } from "./terminal.js";

const program = new Command("dormer")
  .description(ownManifest.description)
  .version(ownManifest.version)
  // So that `dormer deploy --version 1.0.0` means the command's own option.
  .enablePositionalOptions()
  .showHelpAfterError(`Try: ${commandLine("--help")}`);

for (const command of [
  init,
  dev,
  serve,
  chat,
  build,
  typegen,
  inspect,
  deploy,
  rollback,
  agents,
  logs,
  config,
  keys,
  token,
  doctor,
  move,
]) {
  program.addCommand(command.showHelpAfterError(`Try: ${commandLine(command.name(), "--help")}`));
}

// The reader has gone, as in `dormer chat | head -1`.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

try {
  requireNode();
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
