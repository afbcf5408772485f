import { Command } from "commander";
import type { BuildOptions } from "../toolchain/build.js";

export const build = new Command("build")
  .summary("check an agent and bundle it")
  .description(
    "Check an agent's code, and write its bundle, source map and manifest, and an archive of " +
      "them to deploy. The same source gives the same bytes.",
  )
  .argument("[folder]", "the agent's folder", ".")
  .option("--out <folder>", "where to write (default: dist in the agent's folder)")
  .option("--json", "print what was written as JSON")
  .action(async (folder: string, options: BuildOptions) => {
    const { runBuild } = await import("../toolchain/build.js");
    await runBuild(folder, options);
  });
