import { Command } from "commander";
import type { RemoteOptions } from "../remote.js";
import { keyOption, urlOption } from "../options.js";

export const agents = new Command("agents")
  .summary("list a server's agents, or one agent's versions")
  .description("List a server's agents. Name one to list its versions, or to delete it.")
  .argument("[agent]", "its id")
  .option("--delete", "delete its versions, config and secrets for good; its conversations stay")
  .addOption(urlOption())
  .addOption(keyOption())
  .option("--json", "print JSON")
  .action(async (agent: string | undefined, options: RemoteOptions & { delete?: boolean }) => {
    const { deleteAgent, listAgents, listVersions } = await import("../deploys/agents.js");
    if (agent !== undefined) await (options.delete ? deleteAgent : listVersions)(agent, options);
    else if (options.delete) agents.error("error: name the agent to delete");
    else await listAgents(options);
  });
