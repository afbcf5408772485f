/**
 * The SDK comes from the Dormer that builds, so it matches the runtime and needs no install. Its
 * files have names of their own, because esbuild may write a file's name into the bundle.
 */
import { readFileSync } from "node:fs";
import path from "node:path";
import type { OnResolveResult, Plugin } from "esbuild";
import { packagePath } from "../system/launch.js";

export const OWN_NAMESPACE = "dormer";

const OWN_CODE = packagePath("dist");

const ENTRY_POINTS: Record<string, string> = {
  dormer: "sdk/index.js",
  "dormer/config": "sdk/config.js",
  "dormer/runtime": "runtime/index.js",
  "dormer:protocol/json-schema.js": "protocol/json-schema.js",
};

const ownFile = (name: string): OnResolveResult => ({
  path: name,
  namespace: OWN_NAMESPACE,
  sideEffects: false,
});

export const ownPackage: Plugin = {
  name: OWN_NAMESPACE,
  setup(build) {
    const entryPoint = new RegExp(
      `^(${Object.keys(ENTRY_POINTS).join("|").replaceAll(".", "\\.")})$`,
    );
    build.onResolve({ filter: entryPoint }, (args) => ownFile(ENTRY_POINTS[args.path]!));

    const anyOwnFile = { filter: /^/, namespace: OWN_NAMESPACE };
    build.onResolve(anyOwnFile, (args) => ownFile(path.posix.join(args.importer, "..", args.path)));
    build.onLoad(anyOwnFile, (args) => ({
      contents: readFileSync(path.join(OWN_CODE, args.path)),
    }));
  },
};
