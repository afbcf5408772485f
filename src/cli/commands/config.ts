import { Command } from "commander";
import type { ConfigOptions } from "../config/config.js";
import { commandLine } from "../installation.js";
import { keyOption, urlOption } from "../options.js";

const load = (): Promise<typeof import("../config/config.js")> => import("../config/config.js");

export const config = new Command("config")
  .summary("read and change an agent's config and secrets")
  .description("Read and change an agent's config and secrets. Awake agents hear of it at once.");

function subcommand(name: string, description: string): Command {
  return config
    .command(name)
    .description(description)
    .argument("<agent>", "its id")
    .addOption(urlOption())
    .addOption(keyOption())
    .option("--session <id>", "in this session only")
    .option("--json", "print JSON")
    .showHelpAfterError(`Try: ${commandLine("config", name, "--help")}`);
}

const KEY = "a setting, or a dotted path such as voice.tone";

subcommand("list", "print every value, and which secrets are set").action(
  async (agent: string, options: ConfigOptions) => (await load()).list(agent, options),
);

subcommand("get", "print one value, or else all")
  .argument("[key]", KEY)
  .action(async (agent: string, key: string | undefined, options: ConfigOptions) => {
    const { get, list } = await load();
    await (key === undefined ? list(agent, options) : get(agent, key, options));
  });

subcommand("set", "set a value")
  .argument("<key>", KEY)
  .argument("[value]", "left out, it comes from standard input or a prompt; do that for a secret")
  .action(async (agent: string, key: string, value: string | undefined, options: ConfigOptions) =>
    (await load()).set(agent, key, value, options),
  );

subcommand("unset", "remove a value, so that the level below it applies")
  .argument("<key>", KEY)
  .action(async (agent: string, key: string, options: ConfigOptions) =>
    (await load()).unset(agent, key, options),
  );
