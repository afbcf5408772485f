import { Command, Option } from "commander";

export const init = new Command("init")
  .summary("start a new agent from a template")
  .description("Start a new agent from a template. No file is ever overwritten.")
  .argument("[folder]", "where to put it; the agent is named after it", ".")
  .addOption(
    new Option("--template <style>", "a class, decorated handlers, or a class with a React app")
      .choices(["class", "decorators", "react"])
      .default("class"),
  )
  .action(async (folder: string, { template }: { template: string }) => {
    const { runInit } = await import("../init/init.js");
    await runInit(folder, template);
  });
