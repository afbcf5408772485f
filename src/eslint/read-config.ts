/** A process that reads the config of the agent in its folder, and answers on descriptor 3. */
import { writeFileSync } from "node:fs";
import path from "node:path";
import { ENTRY_FILES } from "../build/agent-files.js";
import { declarationsOf } from "../build/checks/check.js";
import { readProject } from "../build/project.js";
import type { Reading } from "./declarations.js";

const ANSWER = 3;

async function read(): Promise<Reading> {
  try {
    const { manifest, inputs } = await readProject(process.cwd());
    // Saving the agent's code changes no declaration.
    const code = ENTRY_FILES.map((file) => path.resolve(file));
    return {
      declarations: declarationsOf(manifest),
      inputs: inputs.filter((file) => !code.includes(file)),
    };
  } catch (error) {
    return { problem: (error as Error).message };
  }
}

writeFileSync(ANSWER, JSON.stringify(await read()));
// The config may have left a timer behind.
process.exit();
