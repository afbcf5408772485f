/** Builds the author's own folder: imports go anywhere, and the config runs in this process. */
import { createRequire } from "node:module";
import path from "node:path";
import { compileFunction } from "node:vm";
import { describeError } from "../protocol/errors.js";
import { BUNDLE_FILENAME } from "../protocol/manifest.js";
import { BuildError } from "./build-error.js";
import { compile } from "./compile.js";
import type { BuildHost } from "./host.js";
import { shownPath } from "./shown-path.js";
import { mapStack, withShownPaths } from "./stack.js";

export const localHost: BuildHost = {
  compile,
  async runConfig(folder, file) {
    const compiled = await compile(folder, {
      entryPoints: [file],
      platform: "node",
      conditions: undefined,
      format: "cjs",
      target: "node26",
    });

    const module = { exports: {} as { default?: unknown } };
    try {
      const run = compileFunction(compiled.code, ["module", "require"], {
        filename: BUNDLE_FILENAME,
      });
      Reflect.apply(run, undefined, [module, createRequire(path.join(folder, file))]);
    } catch (error) {
      const thrown = describeError(error).stack ?? String(error);
      const detail = mapStack(thrown, withShownPaths(compiled, folder));
      throw new BuildError(`${shownPath(folder, file)} threw ${detail}`);
    }
    return { config: module.exports.default, inputs: compiled.inputs };
  },
};
