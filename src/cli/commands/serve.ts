import { Command } from "commander";
import { environmentWithFiles } from "../env-file.js";
import { accessOptions, placeOptions, readOptions } from "../serve/options.js";
import { applyHeapFlags } from "../heap-flags.js";

export const serve = new Command("serve")
  .summary("run a server for production, where every request needs a key or a token")
  .description(
    "Run a server for production. Every request needs an operator's key or a user's token.\n" +
      "It serves what has been deployed to it, and any folders named here.",
  )
  .argument("[folders...]", "agents' folders, built once at the start")
  .addHelpText(
    "after",
    `
Variables, which like those above may be in a .env file:
  DORMER_ADMIN_KEY  a full operator key; without it, the first start makes one
  DORMER_SECRET     encrypts secrets and signs tokens; without it, the first start makes one`,
  )
  .action(async (folders: string[], _options, command: Command) => {
    applyHeapFlags();
    const env = environmentWithFiles([".", ...folders]);
    const { runServe } = await import("../serve/serve.js");
    await runServe(folders, readOptions(command, env()), env);
  });

for (const option of [...placeOptions(), ...accessOptions()]) serve.addOption(option);
