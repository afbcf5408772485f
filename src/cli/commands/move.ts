import { Command, Option } from "commander";
import { environmentWithFiles } from "../env-file.js";
import type { MoveOptions } from "../move/move.js";
import { dataOption } from "../options.js";
import { readOptions } from "../serve/options.js";

export const move = new Command("move")
  .summary("copy a data folder into PostgreSQL")
  .description(
    "Copy a stopped server's data folder into an empty PostgreSQL store, and check the copy.\n" +
      "The folder's data is not changed. A move that was cut off can be run again.",
  )
  .addOption(dataOption().env("DORMER_DATA"))
  .addOption(new Option("--store <url>", "postgres://…, the database to fill").env("DORMER_STORE"))
  .action(async (_options, command: Command) => {
    const { runMove } = await import("../move/move.js");
    await runMove(readOptions<MoveOptions>(command, environmentWithFiles(["."])()));
  });
