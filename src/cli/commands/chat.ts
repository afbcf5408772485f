import { Command } from "commander";
import type { ChatOptions } from "../chat/start.js";
import { keyOption, urlOption } from "../options.js";

export const chat = new Command("chat")
  .summary("talk to an agent from the terminal")
  .description("Talk to an agent. Ctrl-C stops the running turn, and exits when there is none.")
  .argument("[agent]", "its id; optional if the server has only one")
  .argument("[message...]", "send this, print the reply and exit")
  .addOption(urlOption())
  .addOption(keyOption())
  .option("--session <id>", "carry on this conversation, or start one with this id")
  .option("--json", "print each event as a line of JSON")
  .action(async (_agent, _message, options: ChatOptions, { args }: Command) => {
    const { runChat } = await import("../chat/start.js");
    process.exitCode = await runChat(args, options);
  });
