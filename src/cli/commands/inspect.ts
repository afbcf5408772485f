import { Command } from "commander";

export const inspect = new Command("inspect")
  .summary("show an agent's handlers, declarations and size")
  .description("Show an agent's handlers, declarations and size. Its bundle is loaded to find out.")
  .argument("[source]", "an agent's folder, what dormer build wrote, or a tar.gz", ".")
  .option("--json", "print JSON, with the whole manifest")
  .action(async (source: string, options: { json?: boolean }) => {
    const { runInspect } = await import("../toolchain/inspect.js");
    await runInspect(source, options);
  });
