import { Command } from "commander";
import type { DeployOptions } from "../deploys/deploy.js";
import { keyOption, urlOption } from "../options.js";

export const deploy = new Command("deploy")
  .summary("put a version of an agent on a server")
  .description(
    "Put a version of an agent on a server, and make it current. Open turns end on the version " +
      "that they began on. If it does not build or load, the earlier version keeps serving.",
  )
  .argument("[source]", "an agent's folder, what dormer build wrote, or a tar.gz", ".")
  .option(
    "--version <version>",
    "instead of the agent's own; a version never changes once deployed",
  )
  .addOption(urlOption())
  .addOption(keyOption())
  .option("--json", "print the agent as JSON")
  .action(async (source: string, options: DeployOptions) => {
    const { runDeploy } = await import("../deploys/deploy.js");
    await runDeploy(source, options);
  });
