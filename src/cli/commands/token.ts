import { Command } from "commander";
import type { TokenOptions } from "../credentials/credentials.js";
import { keyOption, urlOption } from "../options.js";

export const token = new Command("token")
  .summary("make a token for a user")
  .description("Print a token with which a user reaches their own sessions. This takes a full key.")
  .argument("<user>", "the user's id")
  .option("--expires <duration>", "how long it lasts, such as 30m or 7d", "1h")
  .option(
    "--role <name>",
    "a role whose reviews the user may decide; may be repeated",
    (role: string, earlier: string[] = []) => [...earlier, role],
  )
  .addOption(urlOption())
  .addOption(keyOption())
  .option("--json", "print JSON, with the time at which it expires")
  .action(async (user: string, options: TokenOptions) => {
    const { issueToken } = await import("../credentials/credentials.js");
    await issueToken(user, options);
  });
