/** Packs the client alone, as `dormer-client`, into the folder given or else the current one. */
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import ts from "typescript";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const ENTRY = path.join(ROOT, "src/client/index.ts");
const README = `# dormer-client

The client for a Dormer server, for browsers and Node, with no dependencies. It has the same exports
as \`dormer/client\`, whose manual is \`docs/client.md\` in the \`dormer\` package.
`;

const readJson = (name) => JSON.parse(readFileSync(path.join(ROOT, name), "utf8"));

function writeModule(folder) {
  buildSync({
    entryPoints: [ENTRY],
    outfile: path.join(folder, "index.js"),
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
  });
}

function writeTypes(folder) {
  const { options } = ts.convertCompilerOptionsFromJson(
    {
      ...readJson("tsconfig.json").compilerOptions,
      types: [],
      incremental: false,
      tsBuildInfoFile: undefined,
      emitDeclarationOnly: true,
      outDir: path.join(folder, "types"),
    },
    ROOT,
  );
  const { diagnostics } = ts.createProgram([ENTRY], options).emit();
  if (diagnostics.length > 0) {
    throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)));
  }
}

function writeDescription(folder) {
  const { version, license, engines } = readJson("package.json");
  const manifest = {
    name: "dormer-client",
    version,
    description: "The client for a Dormer server",
    license,
    type: "module",
    engines,
    sideEffects: false,
    exports: { types: "./types/client/index.d.ts", default: "./index.js" },
  };
  writeFileSync(path.join(folder, "package.json"), JSON.stringify(manifest, null, 2));
  writeFileSync(path.join(folder, "README.md"), README);
  copyFileSync(path.join(ROOT, "LICENSE"), path.join(folder, "LICENSE"));
}

const folder = mkdtempSync(path.join(tmpdir(), "dormer-client-"));
try {
  writeModule(folder);
  writeTypes(folder);
  writeDescription(folder);
  const destination = path.resolve(process.argv[2] ?? ".");
  execFileSync("npm", ["pack", "--loglevel=error", "--pack-destination", destination], {
    cwd: folder,
    stdio: "inherit",
  });
} finally {
  rmSync(folder, { recursive: true });
}
