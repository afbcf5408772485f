import { Command } from "commander";
import type { DevOptions } from "../dev/dev.js";
import { dataOption, portOption, sandboxFoldersOption } from "../options.js";

export const dev = new Command("dev")
  .summary("run agents on this machine, reloading them on save")
  .description("Run agents on this machine. Saving a file reloads its agent and keeps its state.")
  .argument("[folders...]", "the agents' folders (default: the current one)")
  .addOption(portOption())
  .addOption(dataOption())
  .addOption(sandboxFoldersOption())
  .action(async (folders: string[], options: DevOptions) => {
    const { runDev } = await import("../dev/dev.js");
    await runDev(folders.length > 0 ? folders : ["."], options);
  });
