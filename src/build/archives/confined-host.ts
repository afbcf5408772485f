/**
 * Builds an unpacked archive without reading outside it. esbuild gets each file from the plugin
 * below, with no folder to search from, so it opens nothing itself. The folder has no links.
 */
import { readFileSync } from "node:fs";
import path from "node:path";
import type { Loader, Plugin } from "esbuild";
import { isRecord } from "../../protocol/json.js";
import { BuildError } from "../build-error.js";
import { compile } from "../compile.js";
import { ARCHIVE_NAMESPACE, type BuildHost, isInside } from "../host.js";
import { ownPackage } from "../own-package.js";
import { runConfigInExecutor } from "./confined-config.js";
import { Resolver } from "./resolver.js";
import { readTsconfig } from "./tsconfig.js";

/** The last such comment in a file is the one that counts, and an earlier one may name any path. */
const NO_SOURCE_MAP = "\n//# sourceMappingURL=data:application/json,{}\n";

export function confinedTo(root: string): BuildHost {
  const tsconfig = readTsconfig(root);
  const plugin = archiveFiles(root, new Resolver(root, tsconfig));
  const tsconfigRaw = { compilerOptions: tsconfig.compilerOptions };
  const compileConfined: BuildHost["compile"] = (folder, options, reword) => {
    // Ours answers for every import, so it comes last.
    const plugins = [...(options.plugins ?? []), ownPackage, plugin];
    return compile(folder, { ...options, tsconfigRaw, plugins }, reword);
  };
  return {
    compile: compileConfined,
    async runConfig(folder, file) {
      const config = await runConfigInExecutor(compileConfined, folder, file);
      if (isRecord(config)) requirePathsInside(root, config, file);
      return { config, inputs: [] };
    },
  };
}

function archiveFiles(root: string, resolver: Resolver): Plugin {
  return {
    name: ARCHIVE_NAMESPACE,
    setup(build) {
      build.onResolve({ filter: /^/ }, ({ path: specifier, importer, namespace, kind }) => {
        const isFromArchive = namespace === ARCHIVE_NAMESPACE;
        const from = isFromArchive ? path.dirname(path.join(root, importer)) : root;
        const file = resolver.resolve(specifier, from, kind === "require-call");
        if (file === false) return { path: specifier, namespace: "left-out" };
        if (file) return { path: path.relative(root, file), namespace: ARCHIVE_NAMESPACE };
        return { errors: [{ text: `Could not resolve ${JSON.stringify(specifier)}` }] };
      });
      build.onLoad({ filter: /^/, namespace: "left-out" }, () => ({ contents: "" }));
      build.onLoad({ filter: /^/, namespace: ARCHIVE_NAMESPACE }, ({ path: name }) => {
        const text = readFileSync(path.join(root, name), "utf8");
        const script = /\.[cm]?([jt]sx?)$/.exec(name)?.[1];
        if (script) return { contents: text + NO_SOURCE_MAP, loader: script as Loader };
        return { contents: text, loader: name.endsWith(".json") ? "json" : "text" };
      });
    },
  };
}

function requirePathsInside(root: string, config: Record<string, unknown>, file: string): void {
  const cubbies = Array.isArray(config.cubbies) ? config.cubbies.filter(isRecord) : [];
  for (const given of [config.entry, ...cubbies.map((cubby) => cubby.migrations)]) {
    if (typeof given === "string" && !isInside(root, path.resolve(root, given))) {
      throw new BuildError(`${file}: ${JSON.stringify(given)} is outside the archive.`);
    }
  }
}
