import { Command } from "commander";

export const typegen = new Command("typegen")
  .summary("write types for an agent's events, cubbies, models and settings")
  .description(
    "Write what dormer.config.ts declares as types, to dormer-env.d.ts beside the entry.",
  )
  .argument("[folder]", "the agent's folder", ".")
  .option("--check", "write nothing, and fail if the file is out of date")
  .action(async (folder: string, options: { check?: boolean }) => {
    const { runTypegen } = await import("../toolchain/typegen.js");
    await runTypegen(folder, options);
  });
