/** The files of an agent's folder that are found by their names alone. */

export const CONFIG_FILES = ["dormer.config.ts", "dormer.config.js", "dormer.config.mjs"];
export const ENTRY_FILES = ["src/index.ts", "src/index.js"];
export const AGENT_FILES = [...ENTRY_FILES, ...CONFIG_FILES];

/** An agent's folder has at least one of these. */
export const FOLDER_MARKS = [...CONFIG_FILES, "package.json"];
