import { Command } from "commander";
import type { CredentialOptions } from "../credentials/credentials.js";
import { keyOption, urlOption } from "../options.js";

const load = (): Promise<typeof import("../credentials/credentials.js")> =>
  import("../credentials/credentials.js");

export const keys = new Command("keys")
  .summary("list, make and revoke operator keys")
  .description("List, make and revoke a server's operator keys. This takes a full key.");

function subcommand(name: string, description: string): Command {
  return keys
    .command(name, { isDefault: name === "list" })
    .description(description)
    .addOption(urlOption())
    .addOption(keyOption());
}

subcommand("list", "print each key's id, scope and name")
  .option("--json", "print JSON")
  .action(async (options: CredentialOptions) => (await load()).listKeys(options));

subcommand("create", "make a key, and print it this once")
  .argument("<name>", "who or what it is for")
  .option("--deploy-only", "it may only deploy, list versions and roll back")
  .option("--json", "print JSON")
  .action(async (name: string, options: CredentialOptions) =>
    (await load()).createKey(name, options),
  );

subcommand("revoke", "refuse a key from now on, and end its streams")
  .argument("<id>", "as the list shows it")
  .action(async (id: string, options: CredentialOptions) => (await load()).revokeKey(id, options));
