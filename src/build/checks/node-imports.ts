/** Agents run with Web APIs only. This names what to use in place of each of Node's modules. */
import { isBuiltin } from "node:module";
import type { Finding } from "./check.js";
import { type Node, type Syntax, stringOf } from "./syntax.js";

const REPLACEMENTS: [modules: string[], advice: string][] = [
  [["http", "https", "http2", "net", "tls", "dns"], "Use fetch."],
  [["crypto"], "Use the global crypto: crypto.subtle, crypto.randomUUID, crypto.getRandomValues."],
  [["fs"], "Use ctx.files, or a cubby."],
  [["sqlite"], "Use ctx.cubby."],
  [["buffer", "string_decoder"], "Use Uint8Array, TextEncoder, TextDecoder, atob and btoa."],
  [["url", "path", "punycode"], "Use the global URL."],
  [["querystring"], "Use URLSearchParams."],
  [["stream"], "Use ReadableStream, WritableStream and TransformStream."],
  [["events"], "Use EventTarget."],
  [["timers"], "Use the global setTimeout, or ctx.schedule."],
  [["util"], "Use TextEncoder, TextDecoder and structuredClone."],
  [["perf_hooks"], "Use the global performance."],
  [["console"], "Use the global console."],
  [["process", "os"], "Use ctx.settings for values that come from outside."],
  [["assert"], "Throw an Error instead."],
];

export function nodeImportProblem(specifier: string): string | undefined {
  if (!specifier.startsWith("node:") && !isBuiltin(specifier)) return undefined;
  const [name = ""] = specifier.replace("node:", "").split("/");
  const advice =
    REPLACEMENTS.find(([modules]) => modules.includes(name))?.[1] ??
    "Move that work to a service, and reach it with fetch.";
  return `"${specifier}" is part of Node, and agents run with Web APIs only. ${advice}`;
}

/**
 * For the lint plugin. The build learns the same from the bundler, which also sees into packages.
 * A package such as `buffer` may stand in for the module of that name.
 */
export function* nodeImports(
  syntax: Syntax,
  isInstalled: (specifier: string) => boolean,
): Iterable<Finding> {
  for (const node of importedSources(syntax)) {
    const specifier = stringOf(node) ?? "";
    const message = nodeImportProblem(specifier);
    if (message && !isInstalled(specifier)) yield { node, message };
  }
}

/** Those that a bundle needs: not an import of types, and not one that a `try` guards. */
function importedSources(syntax: Syntax): Node[] {
  const usedNames = new Set(
    syntax
      .all("Identifier")
      .filter((name) => !/^Import.*Specifier$/.test(syntax.parentOf(name)!.type))
      .map(({ name }) => name),
  );
  const imports = syntax
    .all("ImportDeclaration")
    .filter(({ specifiers: all }) => !all[0] || all.some(({ local }) => usedNames.has(local.name)));
  const exports = [...syntax.all("ExportNamedDeclaration"), ...syntax.all("ExportAllDeclaration")];
  const declared = [...imports, ...exports]
    .filter(
      (node) =>
        ![Reflect.get(node, "importKind"), Reflect.get(node, "exportKind")].includes("type"),
    )
    .flatMap(({ source }) => source ?? []);

  const required = syntax
    .all("CallExpression")
    .filter(({ callee }) => callee.type === "Identifier" && callee.name === "require")
    .flatMap((call) => call.arguments.slice(0, 1));
  const called = [...required, ...syntax.all("ImportExpression").map(({ source }) => source)];
  const isGuarded = (node: Node): boolean =>
    [...syntax.ancestorsOf(node)].some(({ type }) => type === "TryStatement");
  return [...declared, ...called.filter((node) => !isGuarded(node))];
}
