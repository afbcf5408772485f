import { Command } from "commander";
import type { RemoteOptions } from "../remote.js";
import { keyOption, urlOption } from "../options.js";

export const rollback = new Command("rollback")
  .summary("make an earlier version of an agent current")
  .description(
    "Make another deployed version current. A conversation whose state is too new for it stays " +
      "on the newer code.",
  )
  .argument("<agent>", "its id")
  .argument("[version]", "by default, the one deployed before the current one")
  .addOption(urlOption())
  .addOption(keyOption())
  .option("--json", "print the agent as JSON")
  .action(async (agent: string, version: string | undefined, options: RemoteOptions) => {
    const { rollBack } = await import("../deploys/agents.js");
    await rollBack(agent, version, options);
  });
