/**
 * Puts the SDK and the runtime at the top of a bundle, as its prelude. An executor evaluates that
 * part once, so instances cost less memory and share the optimised code of its classes.
 */
import { type BuildOptions, type Plugin, build } from "esbuild";
import { PRELUDE_END } from "../protocol/manifest.js";
import * as sdk from "../sdk/index.js";
import { packagePath } from "../system/launch.js";

const LIBRARY = packagePath("dist/runtime/library.js");
const GLOBAL = "globalThis.__dormer";

export const PRELUDE_NAMESPACE = "dormer-prelude";

const MODULES: Record<string, string> = {
  dormer: Object.keys(sdk)
    .map((name) => `export const ${name} = ${GLOBAL}.${name};`)
    .join("\n"),
  "dormer/runtime": `export function registerHandlers(agent) {
    globalThis.__handlers = ${GLOBAL}.createHandlers(agent, globalThis.context);
  }`,
};

const fromPrelude: Plugin = {
  name: PRELUDE_NAMESPACE,
  setup(bundler) {
    const namespace = PRELUDE_NAMESPACE;
    bundler.onResolve({ filter: /^dormer(\/runtime)?$/ }, ({ path }) => ({ path, namespace }));
    bundler.onLoad({ filter: /./, namespace }, ({ path }) => ({ contents: MODULES[path] }));
  },
};

let prelude: Promise<string> | undefined;

export async function preludeOptions(): Promise<Pick<BuildOptions, "banner" | "plugins">> {
  prelude ??= build({
    entryPoints: [LIBRARY],
    bundle: true,
    write: false,
    format: "iife",
    globalName: "library",
    target: "node26",
    minifyWhitespace: true,
    // Or the output would depend on a tsconfig.json above where Dormer is installed.
    tsconfigRaw: {},
  }).then(({ outputFiles }) => `${GLOBAL}=(()=>{${outputFiles[0]!.text.trim()}return library})();`);
  return { banner: { js: `${await prelude}\n${PRELUDE_END}` }, plugins: [fromPrelude] };
}
