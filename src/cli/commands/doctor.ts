import { Command } from "commander";
import type { DoctorOptions } from "../doctor/doctor.js";
import { environmentWithFiles } from "../env-file.js";
import { keyOption, urlOption } from "../options.js";
import { placeOptions, readOptions } from "../serve/options.js";

export const doctor = new Command("doctor")
  .summary("check that this machine can run a server")
  .description(
    "Check this machine, with the options and variables that dormer serve would have.\n" +
      "It exits with 1 if it finds a fault, and with 0 if there are only warnings.",
  )
  .argument("[folders...]", "agents whose models need keys (default: the one here, if any)")
  .action(async (folders: string[], _options, command: Command) => {
    const env = environmentWithFiles([".", ...folders])();
    const { runDoctor } = await import("../doctor/doctor.js");
    await runDoctor(folders, readOptions<DoctorOptions>(command, env), env);
  });

for (const option of placeOptions()) doctor.addOption(option);
doctor.addOption(urlOption().default(undefined)).addOption(keyOption());
doctor.option("--json", "print JSON");
