import path from "node:path";
import { fileURLToPath } from "node:url";
import type { Plugin } from "esbuild";

const OWN_CODE = fileURLToPath(new URL("../../dist", import.meta.url));

const ENTRY_POINTS: Record<string, string> = {
  dormer: "sdk/index.js",
  "dormer/config": "sdk/config.js",
  "dormer/runtime": "runtime/index.js",
};

export function isOwnFile(file: string): boolean {
  return file.startsWith(OWN_CODE + path.sep);
}

/** The SDK comes from the Dormer that builds, so it matches the runtime and needs no install. */
export const ownPackage: Plugin = {
  name: "dormer",
  setup(build) {
    build.onResolve({ filter: /^dormer(\/config|\/runtime)?$/ }, ({ path: specifier }) => ({
      path: path.join(OWN_CODE, ENTRY_POINTS[specifier]!),
    }));
  },
};
