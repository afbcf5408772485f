/** The client as one minified module, and its types. */
import { readFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import ts from "typescript";
import { minifySync } from "vite";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));
const ENTRY = path.join(ROOT, "src/client/index.ts");

/** With `outDir`, its `emit` writes the types there, without what is tagged `@internal`. */
export function clientProgram(outDir) {
  const { compilerOptions } = JSON.parse(readFileSync(path.join(ROOT, "tsconfig.json"), "utf8"));
  const { options } = ts.convertCompilerOptionsFromJson(
    {
      ...compilerOptions,
      // The client also runs in browsers, which lag behind Node.
      lib: ["ES2023", "DOM"],
      types: [],
      incremental: false,
      tsBuildInfoFile: undefined,
      emitDeclarationOnly: true,
      stripInternal: true,
      outDir,
    },
    ROOT,
  );
  return ts.createProgram([ENTRY], options);
}

export function bundleClient(program = clientProgram()) {
  const { outputFiles } = buildSync({
    entryPoints: [ENTRY],
    bundle: true,
    minify: true,
    mangleProps: new RegExp(`^(${internalNames(program).join("|")})$`),
    format: "esm",
    target: "es2022",
    // A field with no initial value then needs no declaration.
    tsconfigRaw: { compilerOptions: { useDefineForClassFields: false } },
    write: false,
  });
  // Only esbuild shortens property names, and Vite's minifier then finds 3% more.
  return minifySync("index.js", outputFiles[0].text, { module: true }).code;
}

/**
 * The property names that are safe to shorten: wherever one is used, it names a member that is
 * private or tagged `@internal`, and never one that an application, the server or the host knows.
 */
function internalNames(program) {
  const checker = program.getTypeChecker();
  const isSafe = new Map();

  function visit(node) {
    const name = propertyNameOf(node);
    if (name) {
      const declarations = declarationsOf(checker, node, name);
      const isInternalHere = declarations?.every(isInternal) ?? false;
      isSafe.set(name, (isSafe.get(name) ?? true) && isInternalHere);
    }
    // esbuild leaves a quoted name as it is, as in `"name" in object`.
    if (ts.isStringLiteral(node)) isSafe.set(node.text, false);
    if (!ts.isTypeNode(node) && !ts.isInterfaceDeclaration(node)) ts.forEachChild(node, visit);
  }

  for (const file of program.getSourceFiles()) if (!file.isDeclarationFile) visit(file);
  return [...isSafe.keys()].filter((name) => isSafe.get(name));
}

/** The name of the property that `node` declares, reads or writes, if it does. */
function propertyNameOf(node) {
  const isNamed =
    ts.isPropertyAccessExpression(node) ||
    ts.isClassElement(node) ||
    ts.isObjectLiteralElement(node) ||
    ts.isParameterPropertyDeclaration(node, node.parent) ||
    (ts.isBindingElement(node) && ts.isObjectBindingPattern(node.parent));
  const name = isNamed ? (node.propertyName ?? node.name) : undefined;
  return name && ts.isIdentifier(name) ? name.text : undefined;
}

function declarationsOf(checker, node, name) {
  const declaredIn = (type) => type?.getNonNullableType().getProperty(name)?.declarations;
  if (ts.isPropertyAccessExpression(node)) {
    return declaredIn(checker.getTypeAtLocation(node.expression));
  }
  if (ts.isBindingElement(node)) return declaredIn(checker.getTypeAtLocation(node.parent));
  if (ts.isObjectLiteralExpression(node.parent)) {
    return declaredIn(checker.getContextualType(node.parent));
  }
  return [node];
}

function isInternal(declaration) {
  const isTagged = (node) => ts.getJSDocTags(node).some((tag) => tag.tagName.text === "internal");
  const isPrivate = ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.Private;
  const owner = ts.isParameter(declaration) ? declaration.parent.parent : declaration.parent;
  return isPrivate !== 0 || isTagged(declaration) || isTagged(owner);
}
